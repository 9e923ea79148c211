// Distributions, in terms of the few kernels that draw numbers. A program cannot make a generator,
// so all draw from the calling thread's.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/random/families.h"

namespace relight {
namespace {

/// Two overloads: `plain`, and `with_generator`, which takes one after `arguments`.
struct Factory {
  std::string plain;
  std::string with_generator;
  std::string_view arguments;
};

/// A schema as `factory_schema` makes it, with int64 as the default dtype.
std::string integer_factory_schema(std::string_view head) {
  return fmt::format(
      "{}, *, ScalarType? dtype=long, Layout? layout=None, Device? device=None, bool? "
      "pin_memory=None) -> Tensor",
      head);
}

void add_factory(Registry& registry, std::string (*schema)(std::string_view),
                 const Factory& factory, std::string_view body) {
  const auto& [plain, with_generator, arguments] = factory;
  registry.add(composite(schema(fmt::format("aten::{}({}", plain, arguments)), body));
  registry.add(composite(
      schema(fmt::format("aten::{}({}, *, Generator? generator", with_generator, arguments)),
      body));
}

/// `fill` is a call of the method that draws in place.
void add_like(Registry& registry, const Factory& factory, std::string_view fill) {
  add_factory(
      registry, formatted_factory_schema, factory,
      fmt::format("return torch.empty_like(self, dtype=dtype, memory_format=memory_format).{}",
                  fill));
}

void define_real_factories(Registry& registry) {
  registry.add(
      composite(factory_schema("aten::rand.generator(SymInt[] size, *, Generator? generator"),
                "return torch.rand(size, dtype=dtype)"));
  add_factory(registry, factory_schema, {"randn", "randn.generator", "SymInt[] size"},
              "return ops.relight.random_normals(size, dtype, 0., 1., True)");
  add_like(registry, {"rand_like", "rand_like.generator", "Tensor self"}, "uniform_()");
  add_like(registry, {"randn_like", "randn_like.generator", "Tensor self"}, "normal_()");
}

void define_integer_factories(Registry& registry) {
  // Up to this, the dtype holds every integer.
  registry.add(composite("relight::largest_integer(int dtype) -> int", R"(
      return {torch.bool: 1, torch.uint8: 255, torch.int8: 127, torch.int16: 32767,
              torch.int32: 2147483647, torch.int64: 9223372036854775807, torch.bfloat16: 1 << 8,
              torch.float16: 1 << 11, torch.float32: 1 << 24, torch.float64: 1 << 53}[dtype]
  )"));
  add_factory(registry, integer_factory_schema,
              {"randint.low", "randint.low_generator", "SymInt low, SymInt high, SymInt[] size"},
              R"(
      target = torch.float32 if dtype is None else dtype
      if low >= high:
          raise RuntimeError("random_ expects 'from' to be less than 'to'")
      is_unsigned = target in [torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64]
      if (is_unsigned and low < 0) or (target == torch.bool and high > 2):
          raise RuntimeError("the range is out of bounds for the dtype")
      ops.relight.check_fit(low, target)
      ops.relight.check_fit(high - 1, target)
      return ops.relight.random_integers(size, low, high - 1, target).to(target)
  )");
  add_factory(registry, integer_factory_schema,
              {"randint", "randint.generator", "SymInt high, SymInt[] size"},
              "return torch.randint(0, high, size, dtype=dtype)");
  add_like(registry, {"randint_like", "randint_like.generator", "Tensor self, SymInt high"},
           "random_(high)");
  add_like(registry,
           {"randint_like.low_dtype", "randint_like.low_generator_dtype",
            "Tensor self, SymInt low, SymInt high"},
           "random_(low, high)");
  add_factory(registry, integer_factory_schema, {"randperm", "randperm.generator", "SymInt n"}, R"(
      target = torch.int64 if dtype is None else dtype
      if n - 1 > ops.relight.largest_integer(target):
          raise RuntimeError("n is too large for the dtype")
      return ops.relight.random_permutation(n).to(target)
  )");
}

/// PyTorch fills a tensor in the order of its memory, whatever its strides.
void define_memory_order(Registry& registry) {
  registry.add(composite("relight::in_memory_order(Tensor(a) drawn, Tensor self) -> Tensor(a)", R"(
      return drawn.as_strided(self.size(), torch.empty_like(self).stride())
  )"));
  registry.add(composite("relight::random_units(Tensor self, int dtype) -> Tensor", R"(
      return ops.relight.in_memory_order(torch.rand(self.size(), dtype=dtype), self)
  )"));
}

/// Fills `self` with what `statements` leave in `drawn`, in place or in a tensor like it.
struct Distribution {
  std::string_view in_place_name;
  /// The name of the form that makes a new tensor, which is empty if that form is defined apart.
  std::string_view name;
  std::string_view parameters;
  std::string_view statements;
};

constexpr Distribution distributions[] = {
    {"uniform_", "uniform", ", float from_=0., float to=1.", R"(
      if from_ > to:
          raise RuntimeError("uniform_ expects to return a [from, to) range, but found from > to")
      wide = self.dtype
      if wide == torch.float16 or wide == torch.bfloat16:
          wide = torch.float32
      rounded = (ops.relight.random_units(self, wide) * (to - from_) + from_).to(self.dtype)
      drawn = torch.where(rounded == rounded.new_full([], to), from_, rounded))"},
    {"normal_", "normal_functional", ", float mean=0., float std=1.", R"(
      if not std >= 0.:
          raise RuntimeError("normal expects std >= 0.0")
      normals = ops.relight.random_normals(self.size(), self.dtype, mean, std, self.is_contiguous())
      drawn = ops.relight.in_memory_order(normals, self))"},
    {"log_normal_", "log_normal", ", float mean=1., float std=2.", R"(
      if not std > 0. or not self.is_floating_point():
          raise RuntimeError("log_normal_ expects std > 0.0, and a floating-point tensor")
      normals = ops.relight.random_normals(self.size(), torch.float64, mean, std, False)
      drawn = ops.relight.in_memory_order(normals, self).exp())"},
    {"exponential_", "exponential", ", float lambd=1.", R"(
      if lambd <= 0. or not self.is_floating_point():
          raise RuntimeError("exponential_ expects lambda > 0.0, and a floating-point tensor")
      drawn = torch.log1p(-ops.relight.random_units(self, torch.float64)) / -lambd)"},
    {"cauchy_", "cauchy", ", float median=0., float sigma=1.", R"(
      if sigma <= 0. or not self.is_floating_point():
          raise RuntimeError("cauchy_ expects sigma > 0.0, and a floating-point tensor")
      angles = (ops.relight.random_units(self, torch.float64) - 0.5) * math.pi
      drawn = angles.tan() * sigma + median)"},
    {"geometric_", "geometric", ", float p", R"(
      if p <= 0. or p >= 1.:
          raise RuntimeError("geometric_ expects 0 < p < 1")
      drawn = (ops.relight.random_units(self, torch.float64).log() / math.log1p(-p)).ceil())"},
    {"random_", "random", "", R"(
      largest = ops.relight.largest_integer(self.dtype)
      takes_32_bits = self.dtype == torch.int32
      integers = ops.relight.random_integers(self.size(), 0, largest, self.dtype, takes_32_bits)
      drawn = ops.relight.in_memory_order(integers, self))"},
    {"random_.to", "random.to", ", int to", R"(
      drawn = ops.relight.in_memory_order(torch.randint(to, self.size(), dtype=self.dtype), self))"},
    {"random_.from", "random.from", ", int from_, int? to", R"(
      if to is None:
          largest = ops.relight.largest_integer(self.dtype)
          ops.relight.check_fit(from_, self.dtype)
          integers = ops.relight.random_integers(self.size(), from_, largest, self.dtype)
      else:
          integers = torch.randint(from_, to, self.size(), dtype=self.dtype)
      drawn = ops.relight.in_memory_order(integers, self))"},
    {"bernoulli_.Tensor", "bernoulli.Tensor", ", Tensor p", R"(
      if not bool(((p >= 0) & (p <= 1)).all()):
          raise RuntimeError("bernoulli expects all probabilities to be in [0, 1]")
      wide = torch.float64 if p.dtype == torch.float64 else torch.float32
      drawn = ops.relight.random_units(self, wide) < p)"},
    {"bernoulli_.float", "", ", float p=0.5", R"(
      if not (p >= 0. and p <= 1.):
          raise RuntimeError("bernoulli_ expects p to be in [0, 1]")
      drawn = ops.relight.random_units(self, torch.float64) < p)"},
};

void define_fills(Registry& registry) {
  // This comes first, so that it wins over the overload whose probability has a default.
  registry.add(composite("aten::bernoulli(Tensor self, *, Generator? generator=None) -> Tensor",
                         "return torch.bernoulli(self.contiguous(), self)"));
  for (const auto& [in_place_name, name, parameters, statements] : distributions) {
    const auto add = [&](std::string_view form, std::string_view type, std::string_view target) {
      registry.add(
          composite(fmt::format("aten::{0}({1} self{2}, *, Generator? generator=None) -> {1}", form,
                                type, parameters),
                    fmt::format("{}\n      return {}.copy_(drawn)", statements, target)));
    };
    add(in_place_name, "Tensor(a!)", "self");
    if (!name.empty()) add(name, "Tensor", "torch.empty_like(self)");
  }
  registry.add(composite(
      "aten::bernoulli.p(Tensor self, float p=0.5, *, Generator? generator=None) -> Tensor",
      "return self.new_empty(self.size()).bernoulli_(p)"));
}

void define_normals(Registry& registry) {
  const auto add = [&](std::string_view head, std::string_view body) {
    registry.add(composite(
        fmt::format("aten::normal.{}, *, Generator? generator=None) -> Tensor", head), body));
  };
  add("Tensor_float(Tensor mean, float std=1.",
      "return torch.normal(0., std, mean.size(), dtype=mean.dtype) + mean");
  add("float_Tensor(float mean, Tensor std", "return torch.normal(std.new_full([], mean), std)");
  add("Tensor_Tensor(Tensor mean, Tensor std", R"(
      if not bool((std >= 0).all()):
          raise RuntimeError("normal expects all elements of std >= 0.0")
      sizes = torch.broadcast_shapes(mean.size(), std.size())
      return (torch.randn(sizes, dtype=mean.dtype) * std + mean).to(mean.dtype)
  )");
  registry.add(composite(factory_schema("aten::normal.float_float(float mean, float std, SymInt[] "
                                        "size, *, Generator? generator=None"),
                         R"(
      if not std >= 0.:
          raise RuntimeError("normal expects std >= 0.0")
      return ops.relight.random_normals(size, dtype, mean, std, True)
  )"));
}

void define_multinomial(Registry& registry) {
  // Without replacement, the categories race: each arrives after an exponential wait at its
  // weight's rate.
  registry.add(
      composite("aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, "
                "Generator? generator=None) -> Tensor",
                R"(
      if self.dim() < 1 or self.dim() > 2 or not self.is_floating_point():
          raise RuntimeError("multinomial expects a vector or a matrix of floats")
      if num_samples <= 0 or (num_samples > self.size(-1) and not replacement):
          raise RuntimeError("cannot sample that many categories")
      if not bool((self.isfinite() & (self >= 0)).all() & (self > 0).any(-1).all()):
          raise RuntimeError("each probability must be finite and not negative, and some positive")
      if replacement and num_samples > 1:
          return ops.relight.random_choices(self, num_samples)
      speeds = self / torch.exponential(self)
      if num_samples == 1:
          return speeds.argmax(-1, True)
      return speeds.topk(num_samples)[1]
  )"));
}

}  // namespace

void define_sampling(Registry& registry) {
  define_memory_order(registry);
  define_real_factories(registry);
  define_integer_factories(registry);
  define_fills(registry);
  define_normals(registry);
  define_multinomial(registry);
}

}  // namespace relight
