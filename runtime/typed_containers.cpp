#include "runtime/typed_containers.h"

#include <algorithm>

#include "runtime/containers.h"

namespace relight {
namespace {

template <class Container>
struct Typed : Container {
  explicit Typed(TypePtr declared) : type(std::move(declared)) {}

  TypePtr type;
};

template <class Container>
const Type* remembered_type(const Container& container) {
  const auto* typed = dynamic_cast<const Typed<Container>*>(&container);
  return typed == nullptr ? nullptr : typed->type.get();
}

}  // namespace

Value typed_copy(const Value& container, TypePtr type) {
  if (container.is(Value::Tag::list)) {
    Ref<List> list = make_ref<Typed<List>>(std::move(type));
    list->items = container.as_list().items;
    return list;
  }
  Ref<Dict> dict = make_ref<Typed<Dict>>(std::move(type));
  for (const auto& [key, item] : container.as_dict().entries()) dict->set(key, item);
  return dict;
}

bool is_instance(const Value& value, const Type& type) {
  if (type.is(Type::Kind::one_of)) {
    return std::ranges::any_of(type.elements(),
                               [&](const TypePtr& each) { return is_instance(value, *each); });
  }
  if (type.is(Type::Kind::tuple) && value.is(Value::Tag::tuple)) {
    return std::ranges::equal(
        value.as_tuple(), type.elements(),
        [](const Value& item, const TypePtr& each) { return is_instance(item, *each); });
  }
  const Type* remembered = nullptr;
  if (value.is(Value::Tag::list)) remembered = remembered_type(value.as_list());
  if (value.is(Value::Tag::dict)) remembered = remembered_type(value.as_dict());
  return remembered != nullptr ? remembered->is_subtype_of(type) : value.has_type(type);
}

}  // namespace relight
