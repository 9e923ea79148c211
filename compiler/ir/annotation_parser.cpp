#include "compiler/ir/annotation_parser.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "runtime/containers.h"
#include "runtime/element.h"

namespace relight {

struct AnnotationParser::Entries {
  Value value;
  std::string name;
  TypePtr type = Type::any();
  Guess guess;
  Check check;
  Resume resume;
};

AnnotationParser::AnnotationParser(Scanner& scanner, SymbolTable& symbols)
    : scanner_(scanner), symbols_(symbols) {
  scanner_.custom_type = [this]() -> TypePtr {
    const std::optional<DType> dtype = accept_dtype();
    if (!dtype) return nullptr;
    latest_layout_ = layout(*dtype);
    return Type::tensor();
  };
}

void AnnotationParser::symbol_declarations() {
  while (scanner_.accept("symbol")) {
    scanner_.expect(fmt::format("s{}", symbols_.size()));
    Interval bounds;
    if (scanner_.accept(">=")) bounds.min = scanner_.integer();
    scanner_.expect("~");
    symbols_.add(scanner_.integer(), bounds);
  }
}

AnnotationParser::Annotation AnnotationParser::annotation() {
  latest_layout_.reset();
  Annotation result{scanner_.type()};
  if (result.type->is(Type::Kind::tensor) && latest_layout_) result.fact = *latest_layout_;
  if (result.type->is(Type::Kind::integer) && scanner_.accept("(")) {
    result.fact = sum();
    scanner_.expect(")");
  }
  return result;
}

Attribute AnnotationParser::attribute(NodeKind kind, const Type& type) {
  Entries entries;
  if (scanner_.accept("[")) scanner_.items_until("]", [&] { entry(entries, type); });
  switch (kind) {
    case NodeKind::constant:
      return entries.value;
    case NodeKind::get_attribute:
    case NodeKind::set_attribute:
      return entries.name;
    case NodeKind::is_instance:
      return entries.type;
    case NodeKind::profile:
      return entries.guess;
    case NodeKind::resume_point:
      return entries.resume;
    case NodeKind::guard:
      return entries.check;
    case NodeKind::bail_out:
      return Exit{entries.check, entries.resume};
    default:
      return {};
  }
}

void AnnotationParser::entry(Entries& entries, const Type& type) {
  const std::string_view key = scanner_.word();
  scanner_.expect("=");
  if (key == "value") {
    entries.value = value(type);
  } else if (key == "name") {
    entries.name = scanner_.string();
  } else if (key == "types") {
    entries.type = Type::one_of(list<std::vector<TypePtr>>([&] { return scanner_.type(); }));
  } else if (key == "always") {
    entries.guess = value(type);
  } else if (key == "seen") {
    const std::optional<DType> dtype = accept_dtype();
    entries.guess = dtype ? Guess(tensor_guess(*dtype)) : Guess(spread());
  } else if (key == "reached") {
    scanner_.expect("False");
    entries.guess = Unreached();
    entries.check = Unreached();
  } else if (key == "index") {
    entries.resume.index = scanner_.integer();
  } else if (key == "exposed") {
    entries.resume.exposed = list<std::vector<uint32_t>>([&] { return scanner_.integer(); });
    std::ranges::sort(entries.resume.exposed);
  } else if (key == "binds") {
    entries.check = Matches{list<std::vector<const Symbol*>>([&] { return &symbol(); })};
  } else if (key == "equals") {
    entries.check = Equals{value(*Type::any())};
  } else if (key == "holds") {
    entries.check = condition();
  } else if (key == "unchanged") {
    entries.check = Unchanged{list<std::vector<std::string>>([&] { return scanner_.string(); })};
  } else {
    scanner_.fail_here(fmt::format("unknown attribute '{}'", key));
  }
}

std::optional<DType> AnnotationParser::accept_dtype() {
  for (DType dtype : storable_dtypes) {
    if (scanner_.accept(scalar_type_name(dtype))) return dtype;
  }
  return std::nullopt;
}

std::optional<SymLayout> AnnotationParser::layout(DType dtype) {
  SymLayout layout{dtype};
  bool is_complete = true;
  scanner_.expect("(");
  scanner_.items_until(")", [&] {
    if (scanner_.accept("strides=")) {
      layout.strides = list<SymSizes>([&] { return sum(); });
    } else if (scanner_.accept("offset=")) {
      layout.offset = sum();
    } else if (scanner_.accept("on_host=")) {
      layout.is_on_host = scanner_.integer() != 0;
    } else if (scanner_.accept("requires_grad=") || scanner_.accept("device=")) {
      scanner_.word(":");
    } else if (scanner_.accept("*")) {
      is_complete = false;
    } else {
      layout.sizes.push_back(sum());
    }
  });
  if (!is_complete) return std::nullopt;
  if (layout.strides.empty()) {
    const Assumptions sizes_are_not_negative(symbols_);
    layout.strides = contiguous_layout(dtype, layout.sizes).strides;
  }
  if (layout.strides.size() != layout.sizes.size())
    scanner_.fail_here("expected a stride per size");
  return layout;
}

SymInt AnnotationParser::sum() {
  SymInt total = product();
  while (scanner_.peek("+") || scanner_.peek("-")) {
    scanner_.accept("+");
    total += product();
  }
  return total;
}

SymInt AnnotationParser::product() {
  SymInt total = scanner_.accept("-") ? -factor() : factor();
  while (scanner_.accept("*")) total *= factor();
  return total;
}

SymInt AnnotationParser::factor() {
  if (scanner_.accept("floordiv(")) {
    const Scanner::Nesting nesting(scanner_);
    const SymInt numerator = sum();
    scanner_.expect(",");
    const SymInt denominator = sum();
    scanner_.expect(")");
    return floor_div(numerator, denominator);
  }
  return scanner_.next_letter() == 's' ? SymInt(symbol()) : SymInt(scanner_.integer());
}

const Symbol& AnnotationParser::symbol() {
  for (size_t index = 0; index < symbols_.size(); ++index) {
    if (scanner_.accept(fmt::format("s{}", index))) return symbols_[index];
  }
  scanner_.fail_here("expected a declared symbol");
}

Condition AnnotationParser::condition() {
  const SymInt left = sum();
  // Backwards, so that `<=` is tried before `<`.
  for (size_t relation = Condition::relation_signs.size(); relation-- > 0;) {
    if (scanner_.accept(Condition::relation_signs[relation])) {
      return {left, static_cast<Condition::Relation>(relation), sum()};
    }
  }
  scanner_.fail_here("expected a comparison");
}

Value AnnotationParser::value(const Type& type) {
  if (const std::optional<DType> dtype = accept_dtype()) return tensor(*dtype);
  Value literal = scanner_.literal();
  // PyTorch writes these three as other kinds of literal.
  if (type.is(Type::Kind::boolean) && literal.is_number()) return literal.to_double() != 0;
  if (type.is(Type::Kind::floating) && literal.is_number()) return literal.to_double();
  if (type.is(Type::Kind::device) && literal.is(Value::Tag::string)) {
    return device_named(literal.as_string());
  }
  if (!literal.has_type(type)) scanner_.fail_here("expected a value of type " + type.str());
  return literal;
}

Tensor AnnotationParser::tensor(DType dtype) {
  Sizes sizes;
  scanner_.expect("(");
  scanner_.items_until(")", [&] { sizes.push_back(scanner_.integer()); });
  Layout layout = contiguous_layout(dtype, sizes);
  const auto elements = list<std::vector<Value>>([&] { return scanner_.literal(); });
  if (std::ssize(elements) != element_count(sizes)) {
    scanner_.fail_here(fmt::format("expected {} elements", element_count(sizes)));
  }
  Tensor result = Tensor::empty(std::move(layout));
  visit_real_dtype(dtype, [&]<class T>() {
    for (T* next = result.data<T>(); const Value& element : elements) {
      *next++ = is_floating(dtype) || dtype == DType::boolean ? T(element.to_double())
                                                              : T(element.as_int());
    }
  });
  begin_constancy(result);
  return result;
}

Spread AnnotationParser::spread() {
  Spread result = Spread::of(scanner_.integer());
  if (scanner_.accept("..")) {
    result.max = scanner_.integer();
    scanner_.expect("~");
    result.typical = scanner_.integer();
  }
  return result;
}

TensorGuess AnnotationParser::tensor_guess(DType dtype) {
  TensorGuess guess{dtype};
  scanner_.expect("(");
  scanner_.items_until(")", [&] {
    if (scanner_.accept("strides=")) {
      guess.strides = list<std::vector<Spread>>([&] { return spread(); });
    } else if (scanner_.accept("order=")) {
      guess.order = list<DimOrder>([&] { return scanner_.integer(); });
    } else {
      guess.sizes.push_back(spread());
    }
  });
  if (!guess.order && guess.strides.empty()) {
    guess.order.emplace(guess.sizes.size());
    std::iota(guess.order->begin(), guess.order->end(), 0);
  }
  return guess;
}

}  // namespace relight
