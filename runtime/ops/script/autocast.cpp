// What the frontend makes of `torch.autocast`. Its state is a pair: the narrow dtype for the CPU
// and that for a GPU, or -1 where it is off.

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"

namespace relight {
namespace {

/// `apply_autocast` removes these. Only the last is left to run, outside all regions.
void define_marks(Registry& registry) {
  for (const char* schema :
       {"relight::enter_autocast(int list, str? device, int dtype, bool is_enabled) -> ()",
        "relight::exit_autocast() -> ()", "relight::autocast_operands(str name, ...) -> ()"}) {
    registry.add(opaque(schema, [] {}, {.has_side_effects = true}));
  }
  registry.add(opaque(
      "relight::current_autocast() -> ((int, int))", [] { return Value::tuple({-1, -1}); },
      never_fails));
}

void define_casts(Registry& registry) {
  registry.add(
      composite("relight::autocast_dtypes((int, int) outer, str? device, int dtype, bool "
                "is_enabled) -> ((int, int))",
                R"(
      inner = dtype if is_enabled else -1
      if device is None:
          return inner, inner
      return inner if device == "cpu" else outer[0], inner if device == "cuda" else outer[1]
  )"));
  registry.add(composite(
      "relight::autocast(Tensor(a) self, (int, int) dtypes, bool narrows) -> Tensor(a)", R"(
      dtype = dtypes[1] if self.is_cuda else dtypes[0]
      if dtype < 0 or not self.is_floating_point() or self.dtype == torch.float64:
          return self
      return self.to(dtype if narrows else torch.float32)
  )"));
  registry.add(composite(
      "relight::autocast.optional(Tensor(a)? self, (int, int) dtypes, bool narrows) -> Tensor(a)?",
      "return None if self is None else ops.relight.autocast(self, dtypes, narrows)"));
  registry.add(composite(
      "relight::autocast.list(Tensor(a)[] self, (int, int) dtypes, bool narrows) -> Tensor(a)[]",
      "return [ops.relight.autocast(item, dtypes, narrows) for item in self]"));
  registry.add(composite("relight::widen_for(Tensor(a) self, Tensor other) -> Tensor(a)", R"(
      is_narrow = self.is_floating_point() and self.element_size() == 2
      return self.float() if is_narrow and other.dtype == torch.float32 else self
  )"));
  // A module that was frozen under autocast has these.
  registry.add(
      composite("aten::_autocast_to_reduced_precision(Tensor(a) self, bool cuda_enabled, bool "
                "cpu_enabled, ScalarType cuda_dtype, ScalarType cpu_dtype) -> Tensor(a)",
                R"(
      dtypes = cpu_dtype if cpu_enabled else -1, cuda_dtype if cuda_enabled else -1
      return ops.relight.autocast(self, dtypes, True) if self.dtype == torch.float32 else self
  )"));
  registry.add(
      composite("aten::_autocast_to_full_precision(Tensor(a) self, bool cuda_enabled, bool "
                "cpu_enabled) -> Tensor(a)",
                "return ops.relight.autocast(self, (0 if cpu_enabled else -1, 0 if cuda_enabled "
                "else -1), False)"));
}

void define_queries(Registry& registry) {
  registry.add(composite("aten::is_autocast_enabled() -> bool",
                         "return ops.relight.current_autocast()[1] >= 0"));
  registry.add(composite("aten::is_autocast_cpu_enabled() -> bool",
                         "return ops.relight.current_autocast()[0] >= 0"));
  registry.add(composite("aten::get_autocast_dtype(str device_type) -> ScalarType",
                         R"(return torch.bfloat16 if device_type == "cpu" else torch.float16)"));
}

}  // namespace

void define_autocast(Registry& registry) {
  define_marks(registry);
  define_casts(registry);
  define_queries(registry);
}

}  // namespace relight
