#include "tests/ops/expressions.h"

#include <string>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "runtime/containers.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tests/support/script.h"

namespace relight {
namespace {

constexpr std::string_view prelude = R"(
def a(i: int, j: int = -1, k: int = -1, l: int = -1) -> Tensor:
    sizes: List[int] = []
    for size in [i, j, k, l]:
        if size >= 0:
            sizes.append(size)
    return torch.arange(torch.zeros(sizes).numel()).view(sizes)

def f(i: int, j: int = -1, k: int = -1, l: int = -1) -> Tensor:
    return (7 * a(i, j, k, l) % 11 - 5) / 4

def forward():
)";

Value evaluate(std::string_view source) {
  std::string program(prelude);
  for (size_t end = 0; (end = source.find("; ")) != source.npos; source.remove_prefix(end + 2)) {
    program += fmt::format("    {}\n", source.substr(0, end));
  }
  return run_script(fmt::format("{}    return {}\n", program, source));
}

std::string describe(const Value& value) {
  if (value.is(Value::Tag::floating)) return fmt::format("{:.4g}", value.as_float());
  if (value.is(Value::Tag::string)) return "'" + value.as_string() + "'";
  if (value.is_tensor()) {
    const Tensor& tensor = value.as_tensor();
    std::string text = fmt::format("{}{}", dtype_name(tensor.dtype()), sizes_text(tensor.sizes()));
    for (const Value& element : tensor_elements(tensor)) text += " " + describe(element);
    return text;
  }
  const bool is_list = value.is(Value::Tag::list);
  if (!is_list && !value.is(Value::Tag::tuple)) return to_text(value);
  std::string text;
  for (const Value& item : is_list ? value.as_list().items : value.as_tuple()) {
    text += (text.empty() ? "" : ", ") + describe(item);
  }
  return is_list ? "[" + text + "]" : "(" + text + ")";
}

std::string outcome(std::string_view source) {
  try {
    return describe(evaluate(source));
  } catch (const Error& error) {
    return fmt::format("error: {}", error.what());
  }
}

}  // namespace

void expect_results(std::initializer_list<Example> examples) {
  for (const auto& [source, expected] : examples) EXPECT_EQ(outcome(source), expected) << source;
}

void expect_errors(std::initializer_list<Example> examples) {
  for (const auto& [source, expected] : examples) {
    EXPECT_THAT(outcome(source),
                testing::AllOf(testing::StartsWith("error: "), testing::HasSubstr(expected)))
        << source;
  }
}

}  // namespace relight
