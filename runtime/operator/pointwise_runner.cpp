#include "runtime/operator/pointwise_runner.h"

#include <algorithm>
#include <cstring>

#include "runtime/formula/strided.h"
#include "runtime/support/error.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

constexpr int64_t elements_worth_a_thread = 32768;
/// Shorter rows are copied side by side, to fill a block.
constexpr int64_t shortest_row_read_in_place = 128;

OperandType type_of(const Value& operand, bool is_tensor) {
  if (!is_tensor) return {operand.number_dtype(), Strength::number};
  const Tensor& tensor = operand.as_tensor();
  return {tensor.dtype(), tensor.rank() == 0 ? Strength::zero_dim : Strength::dimensioned};
}

/// An integer 1 is traced as a constant, so that the usual `alpha=1` costs no multiplication.
bool is_integer_one(const Value& operand) {
  return operand.is(Value::Tag::integer) && operand.as_int() == 1;
}

bool same_positions(const Layout& a, const Layout& b) {
  if (a.rank() != b.rank()) return false;
  for (int64_t dim = 0; dim < a.rank(); ++dim) {
    if (a.sizes[dim] != b.sizes[dim]) return false;
    if (a.strides[dim] != b.strides[dim] && a.sizes[dim] != 1) return false;
  }
  return true;
}

/// The commonest case, which needs no broadcasting or sorting: all that have dimensions have the
/// same sizes and are contiguous. Gives one of them.
const Layout* common_contiguous_layout(std::span<const Layout* const> layouts) {
  const Layout* common = nullptr;
  for (const Layout* layout : layouts) {
    if (common == nullptr || common->rank() == 0) {
      common = layout;
    } else if (layout->rank() != 0 && !same_positions(*layout, *common)) {
      return nullptr;
    }
  }
  return common != nullptr && is_contiguous(*common) ? common : nullptr;
}

/// A large result takes the place of an operand that nothing else can reach. That spares the
/// caches, and in a first call the page faults of fresh memory, which cost more than the
/// arithmetic.
Tensor place_result(Layout layout, Arguments arguments) {
  if (element_count(layout.sizes) > elements_worth_a_thread) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (!arguments.is_dying(index) || !arguments[index].is_tensor()) continue;
      const Tensor& operand = arguments[index].as_tensor();
      if (operand.can_pass_for_fresh(layout, storage_size(layout))) return operand;
    }
  }
  return Tensor::empty(std::move(layout));
}

}  // namespace

/// Fills one result.
class PointwiseRunner::Call {
 public:
  Call(const Plan& plan, Arguments arguments, const Tensor& result)
      : plan_(plan), result_(result.bytes()), result_item_size_(item_size(plan.result_dtype)) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (!plan.program.reads(index)) continue;
      if (arguments[index].is_tensor()) {
        add_tensor(index, arguments[index].as_tensor(), result.layout());
      } else {
        add_number(index, arguments[index]);
      }
    }
  }

  void operator()(int64_t begin, int64_t end) const {
    BlockEvaluator evaluator(plan_.program);
    for (const Direct& input : direct_) evaluator.set_input(input.index, input.first);
    evaluator.prepare(std::min(end - begin, plan_.program.block_length()));

    const BlockMemory buffers(std::ssize(strided_) + 2);
    std::byte* const refused = buffers[std::ssize(strided_)];
    std::byte* const staged = buffers[std::ssize(strided_) + 1];
    evaluator.set_output(1, refused);
    while (begin < end) {
      const int64_t count = std::min(end - begin, block_length_at(begin));
      for (const Direct& input : direct_) {
        evaluator.set_input(input.index, input.first + begin * input.step);
      }
      for (int64_t buffer = 0; const Strided& input : strided_) {
        evaluator.set_input(input.index, input.reader.read(begin, count, buffers[buffer++]));
      }
      std::byte* const results = result_ + begin * result_item_size_;
      evaluator.set_output(0, overwrites_operand_ ? staged : results);
      evaluator.run(count);
      if (overwrites_operand_) std::memcpy(results, staged, count * result_item_size_);
      if (plan_.refusal && std::memchr(refused, 1, count) != nullptr) fail("{}", *plan_.refusal);
      begin += count;
    }
  }

 private:
  /// An operand that is uniform, or laid out as the result is.
  struct Direct {
    size_t index;
    const std::byte* first;
    int64_t step;
  };
  struct Strided {
    size_t index;
    StridedReader reader;
  };

  void add_tensor(size_t index, const Tensor& tensor, const Layout& result) {
    if (tensor.rank() == 0) {
      direct_.push_back({index, tensor.bytes(), 0});
    } else if (same_positions(tensor.layout(), result)) {
      direct_.push_back({index, tensor.bytes(), item_size(tensor.dtype())});
      overwrites_operand_ |= tensor.bytes() == result_;
    } else {
      strided_.push_back({index, StridedReader(tensor.bytes(), tensor.layout(), result)});
    }
  }

  void add_number(size_t index, const Value& number) {
    Number& element = numbers_[index];
    if (number.is(Value::Tag::floating)) {
      element.floating = number.as_float();
    } else if (number.is(Value::Tag::integer)) {
      element.integer = number.as_int();
    } else {
      element.boolean = number.as_bool() ? 1 : 0;
    }
    direct_.push_back({index, reinterpret_cast<const std::byte*>(&element), 0});
  }

  int64_t block_length_at(int64_t position) const {
    int64_t length = plan_.program.block_length();
    for (const Strided& input : strided_) {
      const int64_t row = input.reader.row_length();
      if (row >= shortest_row_read_in_place) length = std::min(length, row - position % row);
    }
    return length;
  }

  union Number {
    double floating;
    int64_t integer;
    uint8_t boolean;
  };

  const Plan& plan_;
  std::byte* result_;
  int64_t result_item_size_;
  bool overwrites_operand_ = false;
  std::array<Number, BlockProgram::max_inputs> numbers_;
  SmallVector<Direct, BlockProgram::max_inputs> direct_;
  SmallVector<Strided, BlockProgram::max_inputs> strided_;
};

uint64_t PointwiseRunner::signature_code(Arguments arguments) const {
  const auto& operands = definition_->operands_;
  uint64_t code = 0;
  if (definition_->takes_dtype_) {
    code = static_cast<uint64_t>(dtype_from_code(arguments[operands.size()].as_int()));
  }
  for (size_t index = 0; index < operands.size(); ++index) {
    const auto [dtype, strength] = type_of(arguments[index], operands[index].is_tensor);
    code = code << 8 | static_cast<uint64_t>(dtype) << 3 | static_cast<uint64_t>(strength) << 1 |
           uint64_t{is_integer_one(arguments[index])};
  }
  return code;
}

PointwiseRunner::Plan PointwiseRunner::make_plan(Arguments arguments) const {
  const Pointwise& definition = *definition_;
  SmallVector<OperandType> types;
  FormulaBuilder builder;
  std::vector<Expr> operands;
  BlockProgram::InputSet uniform;
  for (size_t index = 0; definition.is_operand(index); ++index) {
    const Value& operand = arguments[index];
    const OperandType type = type_of(operand, definition.operands_[index].is_tensor);
    types.push_back(type);
    uniform[index] = type.strength != Strength::dimensioned;
    operands.push_back(is_integer_one(operand) ? builder.constant(operand)
                                               : builder.input(index, type.dtype));
  }
  std::optional<DType> requested;
  if (definition.takes_dtype_) requested = dtype_from_code(arguments[operands.size()].as_int());

  const Pointwise::Signature signature = definition.promote(types, requested);
  std::vector<Expr> outputs = {definition.trace(signature, operands)};
  std::optional<std::string_view> refusal;
  if (const std::optional<Expr> is_refused = definition.trace_refusal(signature, operands)) {
    outputs.push_back(*is_refused);
    refusal = definition.options_.refusal->message;
  }
  return {outputs.front().dtype(), BlockProgram(builder.finish(outputs), uniform), refusal};
}

Tensor PointwiseRunner::run(Arguments arguments) {
  const Plan& plan = plans_.get(signature_code(arguments), [&] { return make_plan(arguments); });

  SmallVector<const Layout*> layouts;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].is_tensor()) layouts.push_back(&arguments[index].as_tensor().layout());
  }
  const Layout* common =
      definition_->puts_channels_last() ? nullptr : common_contiguous_layout(as_span(layouts));
  Tensor result = place_result(
      common != nullptr ? contiguous_layout(plan.result_dtype, common->sizes)
                        : definition_->result_layout(plan.result_dtype, as_span(layouts)),
      arguments);

  const int64_t count = result.numel();
  if (count == 0) return result;
  const Call call(plan, arguments, result);
  if (count <= elements_worth_a_thread) {
    call(0, count);
  } else {
    parallel_for(count, elements_worth_a_thread, call);
  }
  return result;
}

}  // namespace relight
