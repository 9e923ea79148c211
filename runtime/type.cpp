#include "runtime/type.h"

#include <algorithm>

namespace relight {
namespace {

std::string joined(const std::vector<TypePtr>& types) {
  std::string text;
  for (const TypePtr& type : types) text += (text.empty() ? "" : ", ") + type->str();
  return text;
}

}  // namespace

Type::Type(Kind kind, std::vector<TypePtr> elements, std::string name,
           std::vector<std::string> fields)
    : kind_(kind),
      elements_(std::move(elements)),
      name_(std::move(name)),
      fields_(std::move(fields)) {}

TypePtr Type::make(Kind kind, std::vector<TypePtr> elements, std::string name,
                   std::vector<std::string> fields) {
  return TypePtr(new Type(kind, std::move(elements), std::move(name), std::move(fields)));
}

template <Type::Kind simple_kind>
const TypePtr& Type::simple() {
  // Owned by nobody, so that copying the pointer touches no count that threads would share.
  static const TypePtr type(TypePtr(), new Type(simple_kind, {}, {}, {}));
  return type;
}

const TypePtr& Type::any() { return simple<Kind::any>(); }
const TypePtr& Type::none() { return simple<Kind::none>(); }
const TypePtr& Type::boolean() { return simple<Kind::boolean>(); }
const TypePtr& Type::integer() { return simple<Kind::integer>(); }
const TypePtr& Type::floating() { return simple<Kind::floating>(); }
const TypePtr& Type::number() { return simple<Kind::number>(); }
const TypePtr& Type::string() { return simple<Kind::string>(); }
const TypePtr& Type::device() { return simple<Kind::device>(); }
const TypePtr& Type::tensor() { return simple<Kind::tensor>(); }

TypePtr Type::list(TypePtr element) { return make(Kind::list, {std::move(element)}); }

TypePtr Type::tuple(std::vector<TypePtr> elements) {
  return make(Kind::tuple, std::move(elements));
}

TypePtr Type::named_tuple(std::string name, std::vector<std::string> fields,
                          std::vector<TypePtr> elements) {
  return make(Kind::tuple, std::move(elements), std::move(name), std::move(fields));
}

TypePtr Type::dict(TypePtr key, TypePtr value) {
  return make(Kind::dict, {std::move(key), std::move(value)});
}

TypePtr Type::one_of(const std::vector<TypePtr>& alternatives) {
  std::vector<TypePtr> distinct;
  for (const TypePtr& given : alternatives) {
    if (given->is(Kind::any)) return given;
    for (const TypePtr& type : given->is(Kind::one_of) ? given->elements() : std::vector{given}) {
      if (std::ranges::none_of(distinct, [&](const TypePtr& seen) { return *seen == *type; })) {
        distinct.push_back(type);
      }
    }
  }
  std::ranges::stable_partition(distinct,
                                [](const TypePtr& type) { return !type->is(Kind::none); });
  return distinct.size() == 1 ? distinct.front() : make(Kind::one_of, std::move(distinct));
}

TypePtr Type::object(std::string name, std::vector<std::string> fields,
                     std::vector<TypePtr> elements) {
  return make(Kind::object, std::move(elements), std::move(name), std::move(fields));
}

TypePtr Type::variable(std::string name) { return make(Kind::variable, {}, std::move(name)); }

std::optional<size_t> Type::find_field(std::string_view field) const {
  const auto found = std::ranges::find(fields_, field);
  if (found == fields_.end()) return std::nullopt;
  return found - fields_.begin();
}

bool Type::is_subtype_of(const Type& other) const {
  if (this == &other || other.is(Kind::any)) return true;
  if (is(Kind::one_of)) {
    return std::ranges::all_of(elements_,
                               [&](const TypePtr& t) { return t->is_subtype_of(other); });
  }
  switch (other.kind_) {
    case Kind::one_of:
      return std::ranges::any_of(other.elements_,
                                 [&](const TypePtr& t) { return is_subtype_of(*t); });
    case Kind::number:
      return kind_ >= Kind::boolean && kind_ <= Kind::number;
    case Kind::tuple:
      return is(Kind::tuple) &&
             std::ranges::equal(elements_, other.elements_, [](const TypePtr& a, const TypePtr& b) {
               return a->is_subtype_of(*b);
             });
    default:
      return *this == other;
  }
}

bool Type::operator==(const Type& other) const {
  if (kind_ != other.kind_) return false;
  if (is(Kind::object) || is(Kind::variable)) return name_ == other.name_;
  if (is(Kind::one_of)) return is_subtype_of(other) && other.is_subtype_of(*this);
  return std::ranges::equal(elements_, other.elements_,
                            [](const TypePtr& a, const TypePtr& b) { return *a == *b; });
}

std::string Type::str() const {
  switch (kind_) {
    case Kind::any:
      return "Any";
    case Kind::none:
      return "NoneType";
    case Kind::boolean:
      return "bool";
    case Kind::integer:
      return "int";
    case Kind::floating:
      return "float";
    case Kind::number:
      return "Scalar";
    case Kind::string:
      return "str";
    case Kind::device:
      return "Device";
    case Kind::tensor:
      return "Tensor";
    case Kind::list:
      return elements_.front()->str() + "[]";
    case Kind::tuple:
      return "(" + joined(elements_) + ")";
    case Kind::dict:
      return "Dict(" + joined(elements_) + ")";
    case Kind::one_of:
      if (elements_.size() == 2 && elements_[1]->is(Kind::none)) return elements_[0]->str() + "?";
      return "Union(" + joined(elements_) + ")";
    case Kind::object:
    case Kind::variable:
      break;
  }
  return name_;
}

bool Type::mentions(Kind kind) const {
  return is(kind) ||
         std::ranges::any_of(elements_, [=](const TypePtr& each) { return each->mentions(kind); });
}

std::span<const TypePtr> alternatives(const TypePtr& type) {
  return type->is(Type::Kind::one_of) ? std::span(type->elements()) : std::span(&type, 1);
}

}  // namespace relight
