#include "tests/ops/random_calls.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "runtime/containers.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr Interval symbol_bounds = {2, 1000};
constexpr std::array strings = {"", "a", ",", " ab,a ", "12", "cpu"};

bool mentions(std::string_view name, std::string_view part) { return name.find(part) != name.npos; }

Sizes evaluate(const SymSizes& sizes, const RandomCalls::Valuation& valuation) {
  Sizes result;
  for (const SymInt& size : sizes) result.push_back(size.evaluate(valuation.data()));
  return result;
}

}  // namespace

RandomCalls::RandomCalls(uint32_t seed)
    : random_(seed), usual_dtype_(all_dtypes[below(all_dtypes.size())]) {
  if (seed >= first_complex_seed) usual_dtype_ = complex_dtype(usual_dtype_);
  for (const int64_t hint : other_valuation()) symbols_.add(hint, symbol_bounds);
  for (int64_t rank = below(5); rank > 0; --rank) usual_sizes_.push_back(size());
}

RandomCalls::Valuation RandomCalls::hints() const {
  return {symbols_[0].hint, symbols_[1].hint, symbols_[2].hint};
}

RandomCalls::Valuation RandomCalls::other_valuation() {
  return {2 + below(4), 2 + below(4), 2 + below(4)};
}

SymInt RandomCalls::size() {
  if (below(3) == 0) return below(4);
  return SymInt(symbols_[below(2) == 0 ? 0 : below(symbol_count)]);
}

SymInt RandomCalls::integer(std::string_view name) {
  if (below(25) == 0) {
    return below(2) == 0 ? std::numeric_limits<int64_t>::min()
                         : std::numeric_limits<int64_t>::max();
  }
  if (mentions(name, "dtype")) return static_cast<int64_t>(all_dtypes[below(all_dtypes.size())]);
  if (mentions(name, "dim")) return below(5) - 2;
  if (name == "groups" || name == "stride" || name == "dilation") return below(4) == 0 ? 2 : 1;
  if (name == "block" || name.starts_with("result_")) return 1;
  if (name == "group") return 2;
  if (name == "padding") return below(3);
  return below(2) == 0 ? size() : below(6) - 2;
}

SymLayout RandomCalls::layout(std::string_view name) {
  // A product with weights of 4 bits is too unlikely to fit by chance.
  if (name == "float_rows") return contiguous_layout<SymInt>(DType::float32, {size(), 2});
  if (name == "nibbles") return contiguous_layout<SymInt>(DType::uint8, {2, 1});
  if (name == "scales_and_zeros") return contiguous_layout<SymInt>(usual_dtype_, {1, 2, 2});
  SymSizes sizes = usual_sizes_;
  if (below(3) == 0) {
    sizes.resize(below(4));
    std::generate(sizes.begin(), sizes.end(), [this] { return size(); });
  }
  const bool is_per_channel = name == "mean" || name == "var" || name == "bias";
  if (is_per_channel && usual_sizes_.size() > 1) sizes = {usual_sizes_[1]};
  if (name == "energies" && sizes.size() > 1) sizes.erase(sizes.begin() + 1);
  DType dtype = below(6) == 0 ? all_dtypes[below(all_dtypes.size())] : usual_dtype_;
  if (name.starts_with("ind") && below(6) != 0) dtype = DType::int64;

  DimOrder order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (below(2) == 0) std::shuffle(order.begin(), order.end(), random_);
  SymLayout result = dense_layout(dtype, sizes, order);
  for (SymInt& stride : result.strides) {
    if (below(10) == 0) stride *= below(3);
  }
  return result;
}

std::optional<Fact> RandomCalls::fact(const Type& type, std::string_view name) {
  using enum Type::Kind;
  switch (type.kind()) {
    case none:
      return Value();
    case boolean:
      return Value(below(2) == 0);
    case integer:
      return this->integer(name);
    case floating:
      return Value(static_cast<double>(below(9)) / 2 - 1);
    case number:
      return fact(below(2) == 0 ? *Type::integer() : *Type::floating(), name);
    case device:
      return Value(Device::cpu);
    case string:
      return Value(strings[below(strings.size())]);
    case tensor:
      return layout(name);
    case one_of:
      return fact(*type.elements()[below(std::ssize(type.elements()))], name);
    case list:
      break;
    default:
      return std::nullopt;
  }
  if (Type::tensor()->is_subtype_of(*type.elements()[0])) {
    std::vector<SymLayout> layouts(below(4));
    std::ranges::generate(layouts, [&] { return layout(name); });
    return layouts;
  }
  if (!type.elements()[0]->is(integer) && !type.elements()[0]->is(variable)) return std::nullopt;
  SymSizes integers(below(2) == 0 ? 1 : below(5));
  std::generate(integers.begin(), integers.end(), [&] { return this->integer(name); });
  return integers;
}

std::optional<std::vector<Fact>> RandomCalls::facts(const Schema& schema) {
  std::vector<Fact> result;
  for (const Parameter& argument : schema.arguments) {
    std::optional<Fact> drawn = fact(*argument.type, argument.name);
    if (!drawn) return std::nullopt;
    result.push_back(std::move(*drawn));
  }
  return result;
}

Tensor RandomCalls::tensor(const SymLayout& symbolic_layout, const Valuation& valuation) {
  const Layout layout = evaluate(symbolic_layout, valuation);
  int64_t span = 1;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) span += layout.sizes[dim] * layout.strides[dim];
  const Tensor numbers = Tensor::empty(DType::int64, {span});
  std::generate_n(numbers.data<int64_t>(), span, [this] { return below(40) == 0 ? -7 : below(2); });
  return converted(numbers, layout.dtype).view(layout);
}

Value RandomCalls::instantiate(const Fact& fact, const Valuation& valuation) {
  if (const auto* value = std::get_if<Value>(&fact)) return *value;
  if (const auto* integer = std::get_if<SymInt>(&fact)) return integer->evaluate(valuation.data());
  if (const auto* layout = std::get_if<SymLayout>(&fact)) return tensor(*layout, valuation);
  std::vector<Value> items;
  if (const auto* integers = std::get_if<SymSizes>(&fact)) {
    for (const int64_t item : evaluate(*integers, valuation)) items.emplace_back(item);
  } else {
    for (const SymLayout& layout : std::get<std::vector<SymLayout>>(fact)) {
      items.emplace_back(tensor(layout, valuation));
    }
  }
  return Value::list(std::move(items));
}

Value RandomCalls::item(const Type& variable) {
  std::vector<Value>& items = items_[variable.str()];
  const bool is_key = variable.str() == "tKey";
  for (const int64_t kind = below(is_key ? 2 : 3); items.size() < 2;) {
    const Value number = below(3);
    items.push_back(kind == 0   ? number
                    : kind == 1 ? Value(number_tensor(number))
                                : Value::list({number}));
  }
  return items[below(std::ssize(items))];
}

std::optional<Value> RandomCalls::value(const Type& type, std::string_view name) {
  using enum Type::Kind;
  const std::vector<TypePtr>& elements = type.elements();
  if (type.is(variable)) return item(type);
  if (type.is(any)) return below(4) == 0 ? Value() : Value::tuple({item(type)});
  if (type.is(one_of)) return value(*elements[below(std::ssize(elements))], name);
  if (!type.is(list) && !type.is(tuple) && !type.is(dict)) {
    const std::optional<Fact> drawn = fact(type, name);
    return drawn ? std::optional(instantiate(*drawn, hints())) : std::nullopt;
  }
  std::vector<Value> parts;
  for (int64_t count = type.is(tuple) ? 1 : below(4); count > 0; --count) {
    for (const TypePtr& element : elements) {
      std::optional<Value> part = value(*element, name);
      if (!part) return std::nullopt;
      parts.push_back(std::move(*part));
    }
  }
  if (!type.is(dict)) return type.is(list) ? Value::list(parts) : Value::tuple(parts);
  const auto entries = make_ref<Dict>();
  for (size_t index = 0; index < parts.size(); index += 2)
    entries->set(parts[index], parts[index + 1]);
  return Value(entries);
}

std::optional<std::vector<Value>> RandomCalls::values(const Schema& schema) {
  const auto has_variable_items = [](const Parameter& argument) {
    const Type& type = *argument.type;
    return type.is(Type::Kind::list) && type.elements().front()->is(Type::Kind::variable);
  };
  std::vector<Value> result;
  if (const auto drawn = facts(schema);
      drawn && std::ranges::none_of(schema.arguments, has_variable_items)) {
    for (const Fact& each : *drawn) result.push_back(instantiate(each, hints()));
    return result;
  }
  for (const Parameter& argument : schema.arguments) {
    std::optional<Value> drawn = value(*argument.type, argument.name);
    if (!drawn) return std::nullopt;
    result.push_back(std::move(*drawn));
  }
  return result;
}

Layout evaluate(const SymLayout& layout, const RandomCalls::Valuation& valuation) {
  return {layout.dtype, evaluate(layout.sizes, valuation), evaluate(layout.strides, valuation),
          layout.offset.evaluate(valuation.data())};
}

}  // namespace relight
