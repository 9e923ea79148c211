#include "runtime/value.h"

#include <algorithm>
#include <array>

#include "runtime/containers.h"
#include "runtime/memory/spare_items.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

struct String : RefCounted {
  explicit String(std::string text) : contents(std::move(text)) {}

  const std::string contents;
};

struct Tuple : RefCounted {
  explicit Tuple(std::vector<Value> items) : contents(std::move(items)) {}
  ~Tuple() override { keep_spare_items(contents); }

  std::vector<Value> contents;
};

const char* tag_name(Value::Tag tag) {
  static constexpr std::array names = {"None", "bool",  "int",  "float", "Device", "Tensor",
                                       "str",  "tuple", "list", "dict",  "object"};
  return names[static_cast<size_t>(tag)];
}

std::vector<TypePtr> types_of(const std::vector<Value>& values) {
  const Descent descent;
  std::vector<TypePtr> types;
  std::ranges::transform(values, std::back_inserter(types), &Value::type);
  return types;
}

TypePtr common_type(const std::vector<TypePtr>& types) {
  return types.empty() ? Type::any() : Type::one_of(types);
}

}  // namespace

Value::Value(std::string text) : Value(Tag::string, make_ref<String>(std::move(text)).detach()) {}
Value::Value(Ref<List> list) : Value(Tag::list, list.detach()) {}
Value::Value(Ref<Dict> dict) : Value(Tag::dict, dict.detach()) {}
Value::Value(Ref<Object> object) : Value(Tag::object, object.detach()) {}

Value Value::tuple(std::vector<Value> items) {
  return {Tag::tuple, make_ref<Tuple>(std::move(items)).detach()};
}

Value Value::list(std::vector<Value> items) { return make_ref<List>(std::move(items)); }

const std::string& Value::as_string() const {
  return static_cast<String*>(expect(Tag::string).reference_)->contents;
}

const std::vector<Value>& Value::as_tuple() const {
  return static_cast<Tuple*>(expect(Tag::tuple).reference_)->contents;
}

List& Value::as_list() const { return *static_cast<List*>(expect(Tag::list).reference_); }
Dict& Value::as_dict() const { return *static_cast<Dict*>(expect(Tag::dict).reference_); }
Object& Value::as_object() const { return *static_cast<Object*>(expect(Tag::object).reference_); }

double Value::to_double() const {
  return is(Tag::boolean) || is(Tag::integer) ? static_cast<double>(integer_) : as_float();
}

DType Value::number_dtype() const {
  if (is(Tag::boolean)) return DType::boolean;
  if (is(Tag::integer)) return DType::int64;
  expect(Tag::floating);
  return DType::float64;
}

bool Value::is_same(const Value& other) const {
  if (tag_ != other.tag_) return false;
  if (is_tensor()) return tensor_.is(other.tensor_);
  return is_none() || std::memcmp(&integer_, &other.integer_, sizeof(integer_)) == 0;
}

bool Value::has_type(const Type& type) const {
  const std::vector<TypePtr>& elements = type.elements();
  switch (type.kind()) {
    case Type::Kind::any:
    case Type::Kind::variable:
      return true;
    case Type::Kind::tensor:
      return is_tensor();
    case Type::Kind::boolean:
      return is(Tag::boolean);
    case Type::Kind::integer:
      return is(Tag::integer);
    case Type::Kind::floating:
      return is(Tag::floating);
    case Type::Kind::number:
      return is_number();
    case Type::Kind::one_of:
      return std::ranges::any_of(elements, [&](const TypePtr& each) { return has_type(*each); });
    case Type::Kind::list:
      return is(Tag::list) && std::ranges::all_of(as_list().items, [&](const Value& item) {
               return item.has_type(*elements[0]);
             });
    case Type::Kind::tuple:
      return is(Tag::tuple) &&
             std::ranges::equal(as_tuple(), elements, [](const Value& item, const TypePtr& each) {
               return item.has_type(*each);
             });
    case Type::Kind::dict:
      return is(Tag::dict) && std::ranges::all_of(as_dict().entries(), [&](const auto& entry) {
               return entry.first.has_type(*elements[0]) && entry.second.has_type(*elements[1]);
             });
    default:
      return !is(Tag::tuple) && !is(Tag::list) && !is(Tag::dict) && *this->type() == type;
  }
}

TypePtr Value::type() const {
  switch (tag_) {
    case Tag::none:
      return Type::none();
    case Tag::boolean:
      return Type::boolean();
    case Tag::integer:
      return Type::integer();
    case Tag::floating:
      return Type::floating();
    case Tag::device:
      return Type::device();
    case Tag::tensor:
      return Type::tensor();
    case Tag::string:
      return Type::string();
    case Tag::tuple:
      return Type::tuple(types_of(as_tuple()));
    case Tag::list:
      return Type::list(common_type(types_of(as_list().items)));
    case Tag::dict: {
      const Descent descent;
      std::vector<TypePtr> keys;
      std::vector<TypePtr> values;
      for (const auto& [key, value] : as_dict().entries()) {
        keys.push_back(key.type());
        values.push_back(value.type());
      }
      return Type::dict(common_type(keys), common_type(values));
    }
    case Tag::object:
      break;
  }
  return as_object().type();
}

void Value::fail_expecting(Tag tag) const {
  fail("expected a value of type {}, but found {}", tag_name(tag), tag_name(tag_));
}

}  // namespace relight
