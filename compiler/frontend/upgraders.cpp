#include "compiler/frontend/upgraders.h"

#include <fmt/core.h>

#include "runtime/operator/composite.h"

namespace relight::frontend {
namespace {

struct Upgrader {
  /// The first version with today's meaning.
  int changed_in;
  Operator op;
};

using Upgraders = std::vector<Upgrader>;

constexpr std::string_view tensor_options =
    "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None";

/// In older archives, integers divide as they do in C.
void add_divisions(Upgraders& all) {
  constexpr int changed_in = 4;
  const auto add = [&](std::string_view schema, std::string_view has_float, std::string_view call) {
    all.push_back({changed_in, composite(schema, fmt::format(R"(
      if self.is_floating_point() or {0}:
          return {1})
      return {1}, rounding_mode="trunc")
    )",
                                                             has_float, call))
                                   .parse()});
  };
  constexpr std::string_view float_tensor = "other.is_floating_point()";
  constexpr std::string_view float_number = "isinstance(other, float)";
  add("aten::div.Tensor(Tensor self, Tensor other) -> Tensor", float_tensor, "self.div(other");
  add("aten::div.Scalar(Tensor self, Scalar other) -> Tensor", float_number, "self.div(other");
  add("aten::div_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", float_tensor,
      "self.div_(other");
  add("aten::div_.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)", float_number,
      "self.div_(other");
  add("aten::div.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)",
      "other.is_floating_point() or out.is_floating_point()", "torch.div(self, other, out=out");
}

/// In older archives, `full` without a dtype gives floats, whatever it is filled with.
void add_full(Upgraders& all) {
  constexpr int changed_in = 5;
  const std::string schema =
      fmt::format("aten::full(int[] size, Scalar fill_value, *, {}) -> Tensor", tensor_options);
  all.push_back({changed_in, composite(schema, R"(
    return torch.full(size, fill_value, dtype=torch.float32 if dtype is None else dtype)
  )")
                                 .parse()});
}

/// Older archives may leave out the number of steps.
void add_spacing(Upgraders& all, int changed_in, std::string_view name,
                 std::string_view base_parameter, std::string_view base) {
  const auto add = [&](std::string_view overload, std::string_view options, std::string_view result,
                       std::string_view option) {
    const std::string schema =
        fmt::format("aten::{}{}(Scalar start, Scalar end, int? steps=None, {}*, {}) -> {}", name,
                    overload, base_parameter, options, result);
    const std::string body =
        fmt::format("return torch.{0}(start, end, 100 if steps is None else steps, {1}{2}={2})",
                    name, base, option);
    all.push_back({changed_in, composite(schema, body).parse()});
  };
  add("", tensor_options, "Tensor", "dtype");
  add(".out", "Tensor(a!) out", "Tensor(a!)", "out");
}

/// PyTorch's other entries, for `gelu` and the remaining forms of `div` and `full`, change nothing.
Upgraders all_upgraders() {
  Upgraders all;
  add_divisions(all);
  add_full(all);
  add_spacing(all, 8, "linspace", "", "");
  add_spacing(all, 9, "logspace", "float base=10.0, ", "base, ");
  return all;
}

}  // namespace

std::vector<const Operator*> upgraders(std::string_view name, int format_version) {
  static const Upgraders all = all_upgraders();
  std::vector<const Operator*> found;
  for (const auto& [changed_in, op] : all) {
    if (format_version < changed_in && op.schema.name == name) found.push_back(&op);
  }
  return found;
}

}  // namespace relight::frontend
