// Distributions, in terms of the few kernels that draw numbers. A program cannot make a generator,
// so all draw from the calling thread's.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/arrays/families.h"
#include "runtime/ops/factories.h"

namespace relight {
namespace {

/// Two overloads: `plain`, and `with_generator`, which takes one after `arguments`.
struct Factory {
  std::string plain;
  std::string with_generator;
  std::string_view arguments;
};

/// Like `factory_schema`, with int64 for a default.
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

/// `call` lacks only the dtype and its closing parenthesis.
void add_like(Registry& registry, const Factory& factory, std::string_view call) {
  add_factory(registry, formatted_factory_schema, factory,
              fmt::format(R"(
      target = self.dtype if dtype is None else dtype
      drawn = ops.relight.convert_like(self, torch.{}, dtype=target), target)
      return ops.relight.to(drawn, None, False, memory_format)
  )",
                          call));
}

void define_real_factories(Registry& registry) {
  for (const std::string name : {"rand", "randn"}) {
    registry.add(composite(
        factory_schema("aten::" + name + ".generator(SymInt[] size, *, Generator? generator"),
        fmt::format("return torch.{}(size, dtype=dtype)", name)));
    add_like(registry, {name + "_like", name + "_like.generator", "Tensor self"},
             name + "(self.size()");
  }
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
      is_unsigned = target == torch.uint8 or target == torch.bool
      if (is_unsigned and low < 0) or (target == torch.bool and high > 2):
          raise RuntimeError("the range is out of bounds for the dtype")
      ops.relight.check_fit(low, target)
      ops.relight.check_fit(high - 1, target)
      return ops.relight.random_integers(size, low, high - 1).to(target)
  )");
  add_factory(registry, integer_factory_schema,
              {"randint", "randint.generator", "SymInt high, SymInt[] size"},
              "return torch.randint(0, high, size, dtype=dtype)");
  add_like(registry, {"randint_like", "randint_like.generator", "Tensor self, SymInt high"},
           "randint(high, self.size()");
  add_like(registry,
           {"randint_like.low_dtype", "randint_like.low_generator_dtype",
            "Tensor self, SymInt low, SymInt high"},
           "randint(low, high, self.size()");
  add_factory(registry, integer_factory_schema, {"randperm", "randperm.generator", "SymInt n"}, R"(
      target = torch.int64 if dtype is None else dtype
      if n - 1 > ops.relight.largest_integer(target):
          raise RuntimeError("n is too large for the dtype")
      return torch.rand([n], dtype=torch.float64).argsort().to(target)
  )");
}

/// Fills `self` with what `statements` leave in `drawn`, in place or in a tensor like it.
struct Distribution {
  std::string_view in_place_name;
  std::string_view name;
  std::string_view parameters;
  std::string_view statements;
};

constexpr Distribution distributions[] = {
    {"uniform_", "uniform", ", float from_=0., float to=1.", R"(
      if from_ > to:
          raise RuntimeError("uniform_ expects to return a [from, to) range, but found from > to")
      drawn = torch.rand(self.size(), dtype=self.dtype) * (to - from_) + from_)"},
    {"normal_", "normal_functional", ", float mean=0., float std=1.", R"(
      drawn = torch.normal(mean, std, self.size(), dtype=self.dtype))"},
    {"log_normal_", "log_normal", ", float mean=1., float std=2.", R"(
      drawn = torch.normal(mean, std, self.size(), dtype=self.dtype).exp())"},
    {"exponential_", "exponential", ", float lambd=1.", R"(
      if lambd <= 0. or not self.is_floating_point():
          raise RuntimeError("exponential_ expects lambda > 0.0, and a floating-point tensor")
      drawn = torch.log1p(-torch.rand(self.size(), dtype=torch.float64)) / -lambd)"},
    {"cauchy_", "cauchy", ", float median=0., float sigma=1.", R"(
      if sigma <= 0. or not self.is_floating_point():
          raise RuntimeError("cauchy_ expects sigma > 0.0, and a floating-point tensor")
      angles = (torch.rand(self.size(), dtype=torch.float64) - 0.5) * math.pi
      drawn = angles.tan() * sigma + median)"},
    {"geometric_", "geometric", ", float p", R"(
      if p <= 0. or p >= 1.:
          raise RuntimeError("geometric_ expects 0 < p < 1")
      waits = torch.log1p(-torch.rand(self.size(), dtype=torch.float64)) / math.log1p(-p)
      drawn = waits.floor() + 1)"},
    {"random_", "random", "", R"(
      largest = ops.relight.largest_integer(self.dtype)
      drawn = ops.relight.random_integers(self.size(), 0, largest))"},
    {"random_.to", "random.to", ", int to", R"(
      drawn = torch.randint(to, self.size(), dtype=self.dtype))"},
    {"random_.from", "random.from", ", int from_, int? to", R"(
      if to is None:
          largest = ops.relight.largest_integer(self.dtype)
          ops.relight.check_fit(from_, self.dtype)
          drawn = ops.relight.random_integers(self.size(), from_, largest)
      else:
          drawn = torch.randint(from_, to, self.size(), dtype=self.dtype))"},
    {"bernoulli_.Tensor", "bernoulli.Tensor", ", Tensor p", R"(
      if not bool(((p >= 0) & (p <= 1)).all()):
          raise RuntimeError("bernoulli expects all probabilities to be in [0, 1]")
      drawn = torch.rand(self.size(), dtype=torch.float64) < p)"},
    {"bernoulli_.float", "bernoulli.p", ", float p=0.5", R"(
      if not (p >= 0. and p <= 1.):
          raise RuntimeError("bernoulli_ expects p to be in [0, 1]")
      drawn = torch.rand(self.size(), dtype=torch.float64) < p)"},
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
    add(name, "Tensor", "torch.empty_like(self)");
  }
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
      return torch.randn(size, dtype=dtype) * std + mean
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
      if replacement or num_samples == 1:
          return ops.relight.random_choices(self, num_samples)
      waits = torch.empty(self.size(), dtype=torch.float64).exponential_()
      return (waits / self.abs()).topk(num_samples, -1, False)[1]
  )"));
}

}  // namespace

void define_sampling(Registry& registry) {
  define_real_factories(registry);
  define_integer_factories(registry);
  define_fills(registry);
  define_normals(registry);
  define_multinomial(registry);
}

}  // namespace relight
