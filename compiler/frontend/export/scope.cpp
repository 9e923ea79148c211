#include "compiler/frontend/export/scope.h"

#include <algorithm>
#include <array>

#include "compiler/frontend/export/weights.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

/// One of the kinds of the format's `Argument` union.
struct Kind {
  std::string_view name;
  std::string_view type;
  /// The kind of the items, if this is a list.
  std::string_view item_kind;
};

constexpr std::array<Kind, 21> kinds = {{
    {"as_none", "NoneType"},
    {"as_tensor", "Tensor"},
    {"as_optional_tensor", "Optional[Tensor]"},
    {"as_bool", "bool"},
    {"as_sym_bool", "bool"},
    {"as_int", "int"},
    {"as_sym_int", "int"},
    {"as_float", "float"},
    {"as_sym_float", "float"},
    {"as_string", "str"},
    {"as_tensors", "List[Tensor]", "as_tensor"},
    {"as_optional_tensors", "List[Optional[Tensor]]", "as_optional_tensor"},
    {"as_bools", "List[bool]", "as_bool"},
    {"as_sym_bools", "List[bool]", "as_sym_bool"},
    {"as_ints", "List[int]", "as_int"},
    {"as_sym_ints", "List[int]", "as_sym_int"},
    {"as_floats", "List[float]", "as_float"},
    {"as_sym_floats", "List[float]", "as_sym_float"},
    {"as_strings", "List[str]", "as_string"},
    {"as_int_lists", "List[List[int]]", "as_ints"},
    {"as_float_lists", "List[List[float]]", "as_floats"},
}};

const Kind& kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kinds, name, &Kind::name);
  check(found != kinds.end(), "relight cannot read a value of the kind '{}'", name);
  return *found;
}

/// Whether the content is a union again, of a name and a literal or of a tensor and `None`.
bool is_union(std::string_view kind) {
  return kind == "as_sym_int" || kind == "as_sym_float" || kind == "as_sym_bool" ||
         kind == "as_optional_tensor";
}

/// The format counts contiguous, channels last, channels last in 3-D and preserve from 1.
Code memory_format_code(int64_t number) {
  constexpr std::array codes = {"0", "2", "3", "1"};
  check(number >= 1 && number <= std::ssize(codes), "there is no memory format {}", number);
  return codes[number - 1];
}

}  // namespace

const Json* name_of(const Json& argument) {
  const Json& content = argument.choice();
  if (content.key() == "as_name") return &content;
  if (content.key() == "as_tensor") return &content["name"];
  return is_union(content.key()) ? name_of(content) : nullptr;
}

bool is_number(const Json& argument) {
  const std::string& kind = argument.choice().key();
  return kind.ends_with("_int") || kind.ends_with("_float") || kind.ends_with("_bool");
}

Code type_of(const Json& argument) { return Code(kind_named(argument.choice().key()).type); }

const Code& Scope::lookup(const Json& name) const {
  const auto found = values_.find(name.as_string());
  check(found != values_.end(), "'{}' is used but not defined", name.as_string());
  return found->second;
}

Code Scope::code(const Json& argument) const {
  return code(argument.choice().key(), argument.choice());
}

std::vector<Code> Scope::item_codes(const Json& argument) const {
  const Json& list = argument.choice();
  std::vector<Code> codes;
  for (const Json& item : list.items())
    codes.push_back(code(kind_named(list.key()).item_kind, item));
  return codes;
}

Code Scope::code(std::string_view kind, const Json& content) const {
  if (is_union(kind)) return code(content);
  if (kind == "as_name") return lookup(content);
  if (kind == "as_tensor") return lookup(content["name"]);
  if (kind == "as_none") return "None";
  if (kind == "as_bool") return content.as_bool() ? "True" : "False";
  if (kind == "as_int") return std::to_string(content.as_int());
  if (kind == "as_float") return float_code(content.as_float());
  if (kind == "as_string") return string_code(content.as_string());
  if (kind == "as_complex") {
    return fmt::format("complex({}, {})", float_code(content["real"].as_float()),
                       float_code(content["imag"].as_float()));
  }
  if (kind == "as_scalar_type") return std::to_string(dtype_code(content));
  if (kind == "as_memory_format") return memory_format_code(content.as_int());
  // Every tensor is strided, and the device of the export stands for that of the module.
  if (kind == "as_layout") return "0";
  if (kind == "as_device") return "ops.relight.module_device()";

  const Kind& list = kind_named(kind);
  std::vector<Code> items;
  for (const Json& item : content.items()) items.push_back(code(list.item_kind, item));
  const bool tells_its_type = !items.empty() && list.item_kind != "as_optional_tensor";
  const Code display = fmt::format("[{}]", joined(items));
  return tells_its_type ? display : fmt::format("annotate({}, {})", list.type, display);
}

}  // namespace relight::exported
