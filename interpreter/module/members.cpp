#include "interpreter/module/members.h"

#include "interpreter/module/slots.h"
#include "runtime/deep_copy.h"
#include "runtime/tensor_copy.h"

namespace relight {

std::vector<Member> list_members(const Program& program, const OwnSlots* own) {
  std::vector<Member> members;
  const Value& self = program.self();
  const bool is_module = !self.is_none() && program.is_module(self.as_object());
  for (std::string& name :
       is_module ? program.methods_of(self.as_object()) : program.method_names())
    members.push_back({std::move(name), Member::Kind::method});
  for_each_named(self, own, [&](const std::string& name, AttributeSlot slot) {
    if (slot.object != &self.as_object() && !program.is_module(*slot.object)) return;
    const Value& value = slot.value(own);
    if (value.is(Value::Tag::object) && program.is_module(value.as_object())) {
      members.push_back({name, Member::Kind::module});
      for (const std::string& method : program.methods_of(value.as_object()))
        members.push_back({fmt::format("{}.{}", name, method), Member::Kind::method});
      return;
    }
    // A layer without a bias still declares one.
    const AttributeRole role =
        value.is_tensor() ? program.role_of(*slot.object, slot.index) : AttributeRole::plain;
    members.push_back({name, role == AttributeRole::parameter ? Member::Kind::parameter
                             : role == AttributeRole::buffer  ? Member::Kind::buffer
                                                              : Member::Kind::attribute});
  });
  return members;
}

std::unique_ptr<Program> copy_program(const Program& program, const OwnSlots* own,
                                      std::optional<DType> dtype) {
  DeepCopier copier(nullptr);
  copier.include_all_objects(
      [&](const Object& object, size_t slot) { return read_slot(object, slot, own); });
  for (const AttributeSlot slot : all_slots(program.self(), own)) {
    const Value& value = slot.value(own);
    if (!dtype || !value.is_tensor() || !is_floating(value.as_tensor().dtype())) continue;
    const Tensor& weight = value.as_tensor();
    // The weight's other names follow, such as those in an LSTM's list.
    if (weight.dtype() != *dtype &&
        program.role_of(*slot.object, slot.index) != AttributeRole::plain)
      copier.substitute(weight, converted(to_host(weight), *dtype));
  }
  return program.with_copies([&](const Value& value) { return copier.copy(value); });
}

}  // namespace relight
