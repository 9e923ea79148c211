// Where tensors are, and copies from one device to the other.
//
// In a module on the CPU, all this comes to nothing as soon as a method is compiled.

#include "runtime/cuda/scope.h"
#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/operator/pointwise.h"
#include "runtime/ops/creation/families.h"

namespace relight {
namespace {

/// `answer` makes the result from the tensor's device.
template <class Answer>
Operator device_query(std::string_view schema, Answer answer) {
  const auto answer_for = [answer](bool is_on_host) {
    return Value(answer(is_on_host ? Device::cpu : DeviceScope::current()));
  };
  Operator result = declare(schema, Form::query, never_fails);
  result.run = [answer_for](Arguments arguments) {
    return answer_for(arguments[0].as_tensor().stream() == nullptr);
  };
  result.infer = [answer_for](std::span<const Fact> facts) {
    return std::vector<Fact>{answer_for(std::get<SymLayout>(facts[0]).is_on_host)};
  };
  return result;
}

void define_queries(Registry& registry) {
  registry.add(device_query("prim::device(Tensor a) -> Device", std::identity()));
  registry.add(device_query("prim::is_cpu(Tensor a) -> bool",
                            [](Device device) { return device == Device::cpu; }));
  registry.add(device_query("prim::is_cuda(Tensor a) -> bool",
                            [](Device device) { return device != Device::cpu; }));
  registry.add(device_query("aten::get_device(Tensor self) -> int",
                            [](Device device) { return device_index(device).value_or(-1); }));
  registry.add(query(
      "relight::has_gpu() -> bool", []<class Size>() { return DeviceScope::is_gpu(); },
      never_fails));
  registry.add(query(
      "relight::module_device() -> Device", []<class Size>() { return DeviceScope::current(); },
      never_fails));
  registry.add(opaque("relight::names_gpu(Device device) -> bool", [](Device device) {
    const Device own = DeviceScope::current();
    check(!device_index(device) || own == Device::cpu || device == own,
          "the program asks for {}, but its module runs on {}", device_name(device),
          device_name(own));
    return device != Device::cpu;
  }));
}

constexpr auto same_strides = []<class Size>(LayoutOf<Size> self) {
  self.offset = 0;
  return self;
};

void define_copies(Registry& registry) {
  registry.add(opaque("relight::to_host(Tensor self) -> Tensor",
                      [](const Tensor& self) { return copy_with_strides(self, nullptr); },
                      same_strides,
                      {.whereabouts = Whereabouts::host, .portability = Portability::all}));
  registry.add(
      opaque("relight::to_gpu(Tensor self) -> Tensor",
             [](const Tensor& self) {
               return DeviceScope::is_gpu() ? to_gpu(self, GpuScope::current_queue().stream())
                                            : copy_with_strides(self, nullptr);
             },
             same_strides, {.whereabouts = Whereabouts::gpu, .portability = Portability::all}));

  Operator host_scalar = pointwise("relight::host_scalar(Scalar value, int dtype) -> Tensor", {},
                                   [](Expr value) { return value; });
  host_scalar.traits.whereabouts = Whereabouts::host;
  registry.add(std::move(host_scalar));
}

void define_moves(Registry& registry) {
  registry.add(composite("relight::move(Tensor(a) self, Device? device) -> Tensor(a)", R"(
      moved = self
      if ops.relight.has_gpu() and device is not None:
          if ops.relight.names_gpu(device) == self.is_cpu:
              dense = self if self.is_contiguous() else self.clone()
              moved = ops.relight.to_gpu(dense) if self.is_cpu else ops.relight.to_host(dense)
      return moved
  )"));
  // A trace spells out the device that it ran on, which stands for wherever the module is now.
  registry.add(composite("relight::move_as_traced(Tensor(a) self, Device? device) -> Tensor(a)", R"(
      moved = self
      if ops.relight.has_gpu() and device is not None:
          if ops.relight.names_gpu(device):
              moved = ops.relight.move(self, device)
      return moved
  )"));
  registry.add(
      composite("relight::move_like(Tensor(a) self, Tensor other) -> Tensor(a)",
                "return ops.relight.move(self, other.device) if ops.relight.has_gpu() else self"));
  registry.add(composite("aten::cpu(Tensor(a) self) -> Tensor(a)",
                         R"(return ops.relight.move(self, torch.device("cpu")))"));
  registry.add(composite("aten::cuda(Tensor(a) self) -> Tensor(a)",
                         R"(return ops.relight.move(self, torch.device("cuda")))"));
}

}  // namespace

void define_device_moves(Registry& registry) {
  define_queries(registry);
  define_copies(registry);
  define_moves(registry);
}

}  // namespace relight
