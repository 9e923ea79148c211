#include "tools/cli/typed_calls.h"

#include <cctype>
#include <random>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/complex.h"
#include "runtime/containers.h"
#include "runtime/element.h"
#include "runtime/scanner.h"
#include "runtime/support/error.h"
#include "tools/cli/npy.h"
#include "tools/cli/short_dtype.h"

namespace relight {
namespace {

constexpr std::string_view call_separator = "then";
/// Random integers are small enough to index almost any embedding.
constexpr int largest_random_integer = 9;

Tensor random_tensor(DType dtype, Sizes sizes, std::mt19937_64& generator) {
  Tensor tensor = Tensor::empty(dtype, std::move(sizes));
  const Tensor numbers = is_complex(dtype) ? as_pairs(tensor) : tensor;
  std::normal_distribution<float> normal;
  std::uniform_int_distribution<int> uniform(0,
                                             dtype == DType::boolean ? 1 : largest_random_integer);
  visit_real_dtype(numbers.dtype(), [&]<class Element>() {
    for (Element& element : std::span(numbers.data<Element>(), numbers.numel())) {
      element = Element(is_floating(numbers.dtype()) ? normal(generator) : uniform(generator));
    }
  });
  return tensor;
}

bool names_a_file(std::string_view word) {
  const bool has_suffix = word.ends_with(".npy") || word.ends_with(".pt") || word.ends_with(".pth");
  return has_suffix && word.find_first_of("[({'\"") != 0;
}

Value load_file(std::string_view path) {
  return path.ends_with(".npy") ? load_npy(path) : load_value(path);
}

/// The shell has removed the quotes, so a word that could be nothing else is a string.
bool is_bare_string(std::string_view word) {
  for (std::string_view literal : {"None", "True", "False", "inf", "nan"}) {
    if (word == literal) return false;
  }
  if (word.empty()) return true;
  const auto first = static_cast<unsigned char>(word.front());
  const bool starts_as_text = std::isalpha(first) != 0 || first == '_' || first >= 0x80;
  return starts_as_text && word.find('[') == std::string_view::npos;
}

class ArgumentParser {
 public:
  ArgumentParser(std::string_view word, std::mt19937_64& generator)
      : word_(word),
        name_(fmt::format("argument {}", word)),
        scanner_(word, name_),
        generator_(generator) {}

  Value parse() {
    if (names_a_file(word_)) return load_file(word_);
    if (is_bare_string(word_)) return std::string(word_);
    Value result = value();
    if (!scanner_.at_end()) scanner_.fail_here("expected the end of the argument");
    return result;
  }

 private:
  Value value() {
    if (scanner_.accept("[")) return Value::list(values_until("]"));
    if (scanner_.accept("(")) return Value::tuple(values_until(")"));
    if (scanner_.accept("{")) return dict();

    const std::string_view rest = word_.substr(scanner_.offset());
    const std::string_view token = rest.substr(0, rest.find_first_of(",[])} "));
    if (names_a_file(token)) {
      scanner_.expect(token);
      return load_file(token);
    }
    const bool is_quoted = token.starts_with('"') || token.starts_with('\'');
    return !is_quoted && rest.substr(token.size()).starts_with('[') ? tensor() : scanner_.literal();
  }

  std::vector<Value> values_until(std::string_view closer) {
    std::vector<Value> values;
    scanner_.items_until(closer, [&] { values.push_back(value()); });
    return values;
  }

  Value dict() {
    Ref<Dict> dict = make_ref<Dict>();
    scanner_.items_until("}", [&] {
      Value key = scanner_.literal();
      scanner_.expect(":");
      dict->set(std::move(key), value());
    });
    return dict;
  }

  Value tensor() {
    const DType element_type = dtype();
    Sizes sizes;
    scanner_.expect("[");
    scanner_.items_until("]", [&] { sizes.push_back(scanner_.integer()); });
    return random_tensor(element_type, std::move(sizes), generator_);
  }

  DType dtype() {
    std::string names;
    for (DType dtype : storable_dtypes) {
      if (scanner_.accept(short_dtype_name(dtype))) return dtype;
      names += " " + short_dtype_name(dtype);
    }
    scanner_.fail_here("expected one of the dtypes" + names);
  }

  std::string_view word_;
  std::string name_;
  Scanner scanner_;
  std::mt19937_64& generator_;
};

}  // namespace

std::vector<Call> parse_calls(std::span<const std::string> words, uint64_t seed) {
  std::mt19937_64 generator(seed);
  std::vector<Call> calls(1);
  for (const std::string& word : words) {
    if (word == call_separator) {
      calls.emplace_back();
    } else {
      calls.back().push_back(ArgumentParser(word, generator).parse());
    }
  }
  return calls;
}

}  // namespace relight
