// Tensors made from numbers. Those with one value throughout are composites, so that they fuse.

#include "runtime/ops/creation/factories.h"

#include <cmath>

#include "runtime/operator/define.h"
#include "runtime/ops/creation/families.h"
#include "runtime/ops/script/numbers.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr std::string_view options =
    ", *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None";

/// The dtype that a number has in a tensor, where the program names none.
DType default_dtype(DType number_dtype) {
  return number_dtype == DType::float64 ? DType::float32 : number_dtype;
}

/// `Value::number_dtype`, which a static type tells as well as a value does.
DType number_dtype(const Fact& fact) {
  if (std::holds_alternative<SymInt>(fact)) return DType::int64;
  if (const auto* unknown = std::get_if<Unknown>(&fact)) {
    if (unknown->type->is(Type::Kind::boolean)) return DType::boolean;
    if (unknown->type->is(Type::Kind::integer)) return DType::int64;
    if (unknown->type->is(Type::Kind::floating)) return DType::float64;
  }
  return binding::read(fact, binding::As<Value>{}).number_dtype();
}

Operator number_dtype_query(std::string_view schema, DType (*adjust)(DType)) {
  Operator result = declare(schema, Form::query, never_fails);
  result.run = [adjust](Arguments arguments) { return Value(adjust(arguments[0].number_dtype())); };
  result.infer = [adjust](std::span<const Fact> facts) {
    return binding::to_facts(adjust(number_dtype(facts[0])));
  };
  return result;
}

/// Whether the number is within an integer dtype's range. A negative int may wrap around into
/// one that is unsigned.
bool fits(const Value& number, DType dtype) {
  if (category(dtype) != Category::integer) return true;
  const double value = number.to_double();
  const bool is_float = number.is(Value::Tag::floating);
  const double bound = std::ldexp(1, 8 * item_size(dtype) - 1);
  if (dtype == DType::uint8 || is_wide_unsigned(dtype))
    return value >= (is_float ? 0 : 1 - 2 * bound) && value <= 2 * bound - 1;
  return value >= -bound && value <= bound - 1;
}

/// The types mostly settle this, so that filling is left as a formula that cannot fail.
Operator fit_query() {
  Operator result = declare("relight::fits(Scalar value, int dtype) -> bool", Form::query);
  result.run = [](Arguments arguments) {
    return Value(fits(arguments[0], dtype_from_code(arguments[1].as_int())));
  };
  result.infer = [](std::span<const Fact> facts) {
    const DType dtype = binding::read(facts[1], binding::As<DType>{});
    return binding::to_facts(category(dtype) != Category::integer ||
                             promote_types(number_dtype(facts[0]), dtype) == dtype ||
                             fits(binding::read(facts[0], binding::As<Value>{}), dtype));
  };
  return result;
}

void define_single_numbers(Registry& registry) {
  registry.add(number_dtype_query("relight::default_dtype(Scalar value) -> int", default_dtype));
  registry.add(number_dtype_query("relight::exact_dtype(Scalar value) -> int",
                                  [](DType dtype) { return dtype; }));
  registry.add(fit_query());
  registry.add(composite("relight::check_fit(Scalar value, int dtype) -> ()", R"(
      if not ops.relight.fits(value, dtype):
          raise RuntimeError("the value cannot be converted to the dtype without overflow")
  )"));
  registry.add(composite("relight::check_element_fit(Tensor value, int dtype) -> ()", R"(
      if value.dtype != dtype and value.dim() == 0:
          if dtype == torch.uint8 or dtype == torch.int8 or dtype == torch.int16 or dtype == torch.int32:
              ops.relight.check_fit(value.item(), dtype)
  )"));
  registry.add(composite("relight::element(Scalar value, int dtype) -> Tensor", R"(
      ops.relight.check_fit(value, dtype)
      return ops.relight.scalar_tensor(value, dtype)
  )"));
  registry.add(composite("aten::_shape_as_tensor(Tensor self) -> Tensor",
                         "return torch.tensor(self.size(), dtype=torch.int64)"));
  registry.add(composite("prim::NumToTensor.Scalar(Scalar a) -> Tensor",
                         R"(
      dtype = ops.relight.exact_dtype(a)
      return ops.relight.host_scalar(a, dtype) if ops.relight.has_gpu() else ops.relight.scalar_tensor(a, dtype)
  )"));
  registry.add(
      composite(factory_schema("aten::scalar_tensor(Scalar s"),
                "return ops.relight.element(s, torch.float32 if dtype is None else dtype)"));

  // TorchScript makes a float32 of a float first, whatever dtype is asked for.
  constexpr std::string_view making = R"(
      single = ops.relight.element(t, ops.relight.default_dtype(t))
      return single if dtype is None else single.to(dtype)
  )";
  constexpr std::string_view overflow_check = R"(
      if abs(t) > 3.4028234663852886e38 and abs(t) != float("inf"):
          raise RuntimeError("value cannot be converted to type float without overflow"))";
  for (const std::string_view type : {"bool", "int", "float"}) {
    const std::string body = fmt::format("{}{}", type == "float" ? overflow_check : "", making);
    const std::string head =
        fmt::format("{0}({0} t, *, ScalarType? dtype=None, Device? device=None", type);
    registry.add(composite("aten::tensor." + head + ", bool requires_grad=False) -> Tensor", body));
    registry.add(composite("aten::as_tensor." + head + ") -> Tensor", body));
  }
}

void define_filled(Registry& registry) {
  registry.add(composite(factory_schema("aten::full(SymInt[] size, Scalar fill_value"), R"(
      element = ops.relight.element(
          fill_value, ops.relight.default_dtype(fill_value) if dtype is None else dtype)
      return ops.relight.compact(element.expand(size))
  )"));
  registry.add(composite(
      factory_schema("aten::new_full(Tensor self, SymInt[] size, Scalar fill_value"),
      "return torch.full(size, fill_value, dtype=self.dtype if dtype is None else dtype)"));
  registry.add(
      composite(formatted_factory_schema("aten::full_like(Tensor self, Scalar fill_value"), R"(
      target = self.dtype if dtype is None else dtype
      filled = ops.relight.convert_like(self, ops.relight.element(fill_value, target), target)
      return ops.relight.to(filled, None, False, memory_format)
  )"));

  // `empty` gives zeros, so that no result can show what memory held before.
  for (const auto& [name, value] : {std::pair{"zeros", "0."}, {"ones", "1."}, {"empty", "0."}}) {
    registry.add(
        composite(factory_schema(fmt::format("aten::new_{}(Tensor self, SymInt[] size", name)),
                  fmt::format("return self.new_full(size, {}, dtype=dtype)", value)));
    registry.add(composite(
        formatted_factory_schema(fmt::format("aten::{}_like(Tensor self", name)),
        fmt::format("return torch.full_like(self, {}, dtype=dtype, memory_format=memory_format)",
                    value)));
  }
  registry.add(composite(factory_schema("aten::zeros(SymInt[] size"),
                         "return torch.full(size, 0., dtype=dtype)"));
  registry.add(composite(factory_schema("aten::ones(SymInt[] size"),
                         "return torch.full(size, 1., dtype=dtype)"));
  registry.add(composite(
      formatted_factory_schema("aten::empty.memory_format(SymInt[] size"),
      "return ops.relight.to(torch.zeros(size, dtype=dtype), None, False, memory_format)"));
}

/// The numbers of nested lists, which must have `sizes` from `depth` on.
void collect_numbers(const Value& data, const Sizes& sizes, size_t depth,
                     std::vector<Value>& numbers) {
  if (depth == sizes.size()) {
    check(data.is_number(), "a tensor can be made only of ints, floats and bools");
    numbers.push_back(data);
    return;
  }
  const std::vector<Value>& items = data.as_list().items;
  check(std::ssize(items) == sizes[depth], "Expected sequence of length {} at dim {} (got {})",
        sizes[depth], depth, items.size());
  for (const Value& item : items) collect_numbers(item, sizes, depth + 1, numbers);
}

Tensor tensor_of_lists(const Value& data, std::optional<DType> dtype) {
  constexpr size_t deepest = 64;  // A list may hold itself.
  Sizes sizes;
  for (const Value* first = &data; first->is(Value::Tag::list);) {
    const std::vector<Value>& items = first->as_list().items;
    sizes.push_back(std::ssize(items));
    check(sizes.size() <= deepest, "the lists are nested too deeply to make a tensor");
    if (items.empty()) break;
    first = &items.front();
  }
  std::vector<Value> numbers;
  collect_numbers(data, sizes, 0, numbers);

  const DType exact = numbers.empty() ? DType::float64 : numbers.front().number_dtype();
  const Tensor tensor = Tensor::empty(exact, sizes);
  for (size_t index = 0; const Value& number : numbers) {
    if (exact == DType::boolean) {
      tensor.data<bool>()[index++] = number.as_bool();
    } else if (exact == DType::int64) {
      tensor.data<int64_t>()[index++] = number.as_int();
    } else {
      tensor.data<double>()[index++] = number.to_double();
    }
  }
  // TorchScript rounds floats to float32 first, whatever dtype is asked for.
  const Tensor usual = converted(tensor, default_dtype(exact));
  return converted(usual, dtype.value_or(usual.dtype()));
}

void define_from_lists(Registry& registry) {
  constexpr auto kernel = [](const Value& data, std::optional<DType> dtype) {
    return tensor_of_lists(data, dtype);
  };
  constexpr auto shape = []<class Size>(const Fact& data, std::optional<DType> dtype) {
    const auto* integers = std::get_if<SymSizes>(&data);
    if (integers != nullptr && !integers->empty()) {
      return contiguous_layout<Size>(dtype.value_or(DType::int64), {std::ssize(*integers)});
    }
    return symbolic(tensor_of_lists(binding::read(data, binding::As<Value>{}), dtype).layout());
  };
  registry.add(
      opaque("aten::tensor(t[] data, *, ScalarType? dtype=None, Device? device=None, bool "
             "requires_grad=False) -> Tensor",
             kernel, shape));
  registry.add(opaque(
      "aten::as_tensor.list(t[] data, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
      kernel, shape));
}

template <class Size>
Size integer_range_length(const Size& start, const Size& end, const Size& step) {
  check(step > 0 ? start <= end : end <= start,
        "upper bound and lower bound inconsistent with step sign");
  return range_length(start, end, step);
}

int64_t real_range_length(double start, double end, double step, std::optional<DType> dtype) {
  // PyTorch counts with truncated bounds for this one dtype.
  if (dtype == DType::int64) {
    return integer_range_length(truncate_to_int(start), truncate_to_int(end),
                                truncate_to_int(step));
  }
  check(step != 0, "the step of a range must not be zero");
  check(step > 0 ? start <= end : end <= start,
        "upper bound and lower bound inconsistent with step sign");
  const double length = std::ceil((end - start) / step);
  check(length < 0x1p62, "unsupported range: {} -> {}", start, end);
  return static_cast<int64_t>(length);
}

template <class T, class Element>
Tensor generate(DType dtype, int64_t length, const Element& element) {
  Tensor tensor = Tensor::empty(dtype, {length});
  T* data = tensor.data<T>();
  for (int64_t index = 0; index < length; ++index) data[index] = element(index);
  return tensor;
}

Tensor arange(const Value& start, const Value& end, const Value& step, std::optional<DType> dtype) {
  constexpr auto integer = Value::Tag::integer;
  if (start.is(integer) && end.is(integer) && step.is(integer)) {
    const int64_t first = start.as_int();
    const int64_t stride = step.as_int();
    const auto element = [=](int64_t index) {
      return wrapping_add(first, wrapping_mul(index, stride));
    };
    const int64_t length = integer_range_length(first, end.as_int(), stride);
    return converted(generate<int64_t>(DType::int64, length, element),
                     dtype.value_or(DType::int64));
  }
  const int64_t length =
      real_range_length(start.to_double(), end.to_double(), step.to_double(), dtype);
  const bool truncates = dtype && category(*dtype) == Category::integer;
  const double first = truncates ? std::trunc(start.to_double()) : start.to_double();
  const double stride = truncates ? std::trunc(step.to_double()) : step.to_double();
  const auto element = [=](int64_t index) { return first + static_cast<double>(index) * stride; };
  return converted(generate<double>(DType::float64, length, element),
                   dtype.value_or(DType::float32));
}

SymLayout arange_layout(const Fact& start, const Fact& end, const Fact& step,
                        std::optional<DType> dtype) {
  const auto is_integer = [](const Fact& fact) { return number_dtype(fact) == DType::int64; };
  if (is_integer(start) && is_integer(end) && is_integer(step)) {
    const auto read = [](const Fact& fact) { return binding::read(fact, binding::As<SymInt>{}); };
    return contiguous_layout<SymInt>(dtype.value_or(DType::int64),
                                     {integer_range_length(read(start), read(end), read(step))});
  }
  const auto read = [](const Fact& fact) { return binding::read(fact, binding::As<double>{}); };
  return contiguous_layout<SymInt>(dtype.value_or(DType::float32),
                                   {real_range_length(read(start), read(end), read(step), dtype)});
}

void define_ranges(Registry& registry) {
  registry.add(composite(factory_schema("aten::arange(Scalar end"),
                         "return torch.arange(0, end, 1, dtype=dtype)"));
  registry.add(composite(factory_schema("aten::arange.start(Scalar start, Scalar end"),
                         "return torch.arange(start, end, 1, dtype=dtype)"));
  registry.add(opaque(
      factory_schema("aten::arange.start_step(Scalar start, Scalar end, Scalar step=1"),
      [](const Value& start, const Value& end, const Value& step, std::optional<DType> dtype) {
        return arange(start, end, step, dtype);
      },
      []<class Size>(const Fact& start, const Fact& end, const Fact& step,
                     std::optional<DType> dtype) {
        return arange_layout(start, end, step, dtype);
      }));

  registry.add(
      composite(factory_schema("aten::eye(SymInt n"), "return torch.eye(n, n, dtype=dtype)"));
  registry.add(composite(factory_schema("aten::eye.m(SymInt n, SymInt m"), R"(
      on_diagonal = torch.arange(n).unsqueeze(1) == torch.arange(m)
      return ops.relight.convert(on_diagonal, torch.float32 if dtype is None else dtype)
  )"));
}

}  // namespace

std::string factory_schema(std::string_view head) {
  return fmt::format("{}{}) -> Tensor", head, options);
}

std::string formatted_factory_schema(std::string_view head) {
  return fmt::format("{}{}, MemoryFormat? memory_format=None) -> Tensor", head, options);
}

void define_factories(Registry& registry) {
  define_single_numbers(registry);
  define_filled(registry);
  define_from_lists(registry);
  define_ranges(registry);
}

}  // namespace relight
