#include "runtime/operator/reduction.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/formula/reducer.h"
#include "runtime/operator/binding.h"
#include "runtime/operator/signature_cache.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using binding::As;

/// Inputs with the dtypes of `like`, numbered from `first`.
ReductionState state_input(const ReductionState& like, uint32_t first) {
  ReductionState inputs;
  for (const Expr value : like) inputs.push_back(value.builder().input(first++, value.dtype()));
  return inputs;
}

/// Which dimensions one call reduces.
struct ReducedDims {
  SmallVector<bool> is_reduced;
  bool are_kept;
};

class Definition {
 public:
  Definition(const Schema& schema, const ReductionSteps& steps);

  Value run(Arguments arguments);
  std::vector<Fact> infer(std::span<const Fact> facts);
  std::unique_ptr<TracedReduction> trace(std::span<const Fact> facts) const;

 private:
  // `Source` is `Arguments`, or a span of facts.

  /// Fails on a dtype that the operator refuses.
  template <class Source>
  DType dtype_for(DType input, const Source& arguments) const;
  template <class Source>
  const Reducer& reducer(DType input, const Source& arguments);
  template <class Source>
  ReducedDims dims(int64_t rank, const Source& arguments) const;

  /// Fails where the operator needs elements that it would lack.
  template <class Size>
  SizesOf<Size> result_sizes(const SizesOf<Size>& sizes, const ReducedDims& dims) const;

  ReductionFormulas trace(DType input, DType dtype) const;

  std::string name_;
  ReductionSteps steps_;
  std::optional<size_t> dim_;
  std::optional<size_t> keepdim_;
  std::optional<size_t> dtype_;
  std::optional<size_t> parameter_;
  SignatureCache<Reducer> reducers_;
};

Definition::Definition(const Schema& schema, const ReductionSteps& steps)
    : name_(schema.name),
      steps_(steps),
      dim_(schema.find_argument("dim")),
      keepdim_(schema.find_argument("keepdim")),
      dtype_(schema.find_argument("dtype")) {
  for (size_t index = 0; index < schema.arguments.size(); ++index) {
    if (schema.arguments[index].type->is(Type::Kind::number)) parameter_ = index;
  }
}

template <class Source>
DType Definition::dtype_for(DType input, const Source& arguments) const {
  std::optional<DType> requested;
  if (dtype_) requested = binding::read(arguments[*dtype_], As<std::optional<DType>>());
  return admit(steps_.domain, requested.value_or(steps_.dtype(input)), name_);
}

template <class Source>
const Reducer& Definition::reducer(DType input, const Source& arguments) {
  const DType dtype = dtype_for(input, arguments);
  const uint64_t signature = static_cast<uint64_t>(input) << 8 | static_cast<uint64_t>(dtype);
  return reducers_.get(signature, [&] { return Reducer(trace(input, dtype)); });
}

template <class Source>
ReducedDims Definition::dims(int64_t rank, const Source& arguments) const {
  const bool are_kept = keepdim_ && binding::read(arguments[*keepdim_], As<bool>());
  const Value listed = dim_ ? binding::read(arguments[*dim_], As<Value>()) : Value();
  if (listed.is_none()) return {SmallVector<bool>(rank, true), are_kept};

  const std::span<const Value> items =
      listed.is_number() ? std::span(&listed, 1) : std::span<const Value>(listed.as_list().items);
  // A tensor of rank 0 has a dimension for this purpose.
  SmallVector<bool> is_reduced(std::max<int64_t>(rank, 1),
                               items.empty() && !steps_.takes_empty_dims_literally);
  for (const Value& item : items) {
    const int64_t dim = wrap_dim(item.as_int(), rank);
    check(!is_reduced[dim], "dim {} appears multiple times in the list of dims", dim);
    is_reduced[dim] = true;
  }
  return {std::move(is_reduced), are_kept};
}

template <class Size>
SizesOf<Size> Definition::result_sizes(const SizesOf<Size>& sizes, const ReducedDims& dims) const {
  SizesOf<Size> result;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (!dims.is_reduced[dim]) {
      result.push_back(sizes[dim]);
      continue;
    }
    check(!steps_.needs_elements || sizes[dim] > 0,
          "{}: Expected reduction dim {} to have non-zero size.", name_, dim);
    if (dims.are_kept) result.emplace_back(1);
  }
  return result;
}

ReductionFormulas Definition::trace(DType input, DType dtype) const {
  using Inputs = ReductionFormulas;
  FormulaBuilder builder;
  const auto number = [&](uint32_t index, DType from) {
    return cast(builder.input(index, from), widened(dtype));
  };
  const Expr value = cast(cast(builder.input(Inputs::element, input), dtype), widened(dtype));
  const ReductionState started = steps_.start({value, builder.input(Inputs::position, DType::int64),
                                               number(Inputs::start_parameter, DType::float64)});
  const ReductionState combined =
      steps_.combine(state_input(started, 0), state_input(started, started.size()));

  const auto finish = [&](const ReductionState& state) {
    return builder.finish(steps_.finish({state, number(Inputs::count, DType::int64),
                                         number(Inputs::finish_parameter, DType::float64), dtype}));
  };
  const ReductionState initial = steps_.initial(value);
  const ReductionState accumulated = state_input(started, Inputs::first_accumulated);
  return {builder.finish(started), builder.finish(combined),
          finish(steps_.combine(initial, accumulated)), finish(initial)};
}

Value Definition::run(Arguments arguments) {
  const Tensor& input = arguments[0].as_tensor();
  const Reducer& traced = reducer(input.dtype(), arguments);
  const ReducedDims reduced = dims(input.rank(), arguments);
  const Sizes sizes = result_sizes(input.sizes(), reduced);

  SmallVector<Tensor> results;
  for (const DType dtype : traced.result_dtypes()) results.push_back(Tensor::empty(dtype, sizes));
  traced.run(input, as_span(reduced.is_reduced),
             parameter_ ? arguments[*parameter_].to_double() : 0, as_span(results));
  if (results.size() == 1) return std::move(results.front());
  return Value::tuple({results.begin(), results.end()});
}

std::vector<Fact> Definition::infer(std::span<const Fact> facts) {
  const SymLayout input = binding::read(facts[0], As<SymLayout>());
  const Reducer& traced = reducer(input.dtype, facts);
  const SymSizes sizes = result_sizes(input.sizes, dims(input.rank(), facts));
  std::vector<Fact> results;
  for (const DType dtype : traced.result_dtypes()) {
    results.emplace_back(contiguous_layout(dtype, sizes));
  }
  return results;
}

std::unique_ptr<TracedReduction> Definition::trace(std::span<const Fact> facts) const {
  const auto is_constant = [](const Fact& fact) { return std::holds_alternative<Value>(fact); };
  if (!std::ranges::all_of(facts.subspan(1), is_constant)) return nullptr;
  const auto& input = std::get<SymLayout>(facts[0]);
  const DType dtype = dtype_for(input.dtype, facts);
  const DType wide = widened(dtype);
  const auto parameter = [wide, value = parameter_ ? std::get<Value>(facts[*parameter_]).to_double()
                                                   : 0](Expr beside) {
    return cast(beside.builder().constant(value), wide);
  };
  const auto initial = [steps = steps_, wide](FormulaBuilder& builder) {
    return steps.initial(cast(builder.constant(0), wide));
  };
  // A second value in the state is a position or a count.
  if (FormulaBuilder scratch; initial(scratch).size() != 1) return nullptr;

  ReducedDims reduced = dims(input.rank(), facts);
  reduced.is_reduced.resize(input.rank());
  return std::make_unique<TracedReduction>(TracedReduction{
      .is_reduced = std::move(reduced.is_reduced),
      .keeps_dims = reduced.are_kept,
      .start =
          [=, steps = steps_](Expr element) {
            const Expr value = cast(cast(element, dtype), wide);
            return steps.start({value, element.builder().constant(0), parameter(element)}).front();
          },
      .initial = [=](FormulaBuilder& builder) { return initial(builder).front(); },
      .combine = [steps = steps_](Expr a, Expr b) { return steps.combine({a}, {b}).front(); },
      .finish =
          [=, steps = steps_](Expr total, Expr count) {
            return steps.finish({{total}, cast(count, wide), parameter(total), dtype}).front();
          },
  });
}

}  // namespace

Operator reduction(std::string_view schema, const ReductionSteps& steps) {
  Operator result = {.schema = Schema::parse(schema), .form = Form::reduction};
  const auto definition = std::make_shared<Definition>(result.schema, steps);
  result.run = [definition](Arguments arguments) { return definition->run(arguments); };
  result.infer = [definition](std::span<const Fact> facts) { return definition->infer(facts); };
  result.trace_reduction = [definition](std::span<const Fact> facts) {
    return definition->trace(facts);
  };
  return result;
}

}  // namespace relight
