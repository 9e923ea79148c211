// The few things that can be done with tensors of uint16, uint32 and uint64, as in PyTorch.

#include <vector>

#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/creation/families.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

Tensor reinterpreted(const Tensor& tensor, DType dtype) {
  Layout layout = tensor.layout();
  layout.dtype = dtype;
  return tensor.view(std::move(layout));
}

DType signed_twin(DType dtype) {
  if (dtype == DType::uint16) return DType::int16;
  return dtype == DType::uint32 ? DType::int32 : DType::int64;
}

/// Runs an operator that only picks elements of its first argument, whose signs therefore do not
/// matter.
Value pick_bits(const Operator& op, Arguments arguments) {
  std::vector<Value> operands;
  for (size_t index = 1; index < arguments.size(); ++index) {
    if (const auto dtype = uncomputable_dtype(arguments[index])) refuse_to_compute(*dtype);
    operands.push_back(arguments[index]);
  }
  const Tensor& self = arguments[0].as_tensor();
  operands.insert(operands.begin(), reinterpreted(self, signed_twin(self.dtype())));
  return reinterpreted(op.call(operands).as_tensor(), self.dtype());
}

Tensor as_int64(const Tensor& tensor) {
  Layout wide = dense_like(tensor.layout());
  wide.dtype = DType::int64;
  Tensor copy = Tensor::empty(std::move(wide));
  copy_elements(copy, tensor);
  return copy;
}

/// The dtype in which PyTorch would compute on these operands.
DType common_dtype(Arguments arguments) {
  ResultType common;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Value& operand = arguments[index];
    if (operand.is_number()) common.add(operand.number_dtype(), Strength::number);
    if (!operand.is_tensor()) continue;
    const Tensor& tensor = operand.as_tensor();
    common.add(tensor.dtype(), tensor.rank() == 0 ? Strength::zero_dim : Strength::dimensioned);
  }
  return common.get();
}

/// Unless it gives a tensor of integers, the operator gives the same for a wider dtype.
Value compute_widely(const Operator& op, Arguments arguments) {
  DType narrow = DType::uint16;
  std::vector<Value> operands;
  for (size_t index = 0; index < arguments.size(); ++index) {
    Value operand = arguments[index];
    if (const std::optional<DType> dtype = uncomputable_dtype(operand);
        dtype && !is_complex(*dtype)) {
      narrow = *dtype;
      if (narrow == DType::uint64 || !operand.is_tensor()) refuse_to_compute(narrow);
      operand = as_int64(operand.as_tensor());
    }
    operands.push_back(operand);
  }
  Value result = op.call(operands);
  if (!result.is_tensor() || is_floating(result.as_tensor().dtype())) return result;
  if (category(result.as_tensor().dtype()) == Category::integer) refuse_to_compute(narrow);
  const DType common = common_dtype(arguments);
  if (!is_wide_unsigned(common)) return result;

  // A comparison wraps its operands into their common dtype, so that -1 equals the largest number.
  for (Value& operand : operands) {
    if (operand.is_tensor()) operand = as_int64(converted(operand.as_tensor(), common));
    if (operand.is_number()) operand = item(converted(number_tensor(operand), common));
  }
  return op.call(operands);
}

}  // namespace

void extend_to_wide_unsigned(Registry& registry) {
  for (const Operator& op : registry.kernels()) {
    const bool only_reads = !op.computes_tensor() && !op.writes();
    if ((op.form == Form::pointwise || only_reads) && !op.schema.find_argument("dtype"))
      registry.extend_to_unsigned(op, [&op](Arguments all) { return compute_widely(op, all); });
  }
  for (const char* name : {"relight::convert", "relight::convert_like", "relight::compact"}) {
    // Their kernels for complex tensors are plain copies, which suit any dtype.
    const Operator& copy = registry.get(name);
    registry.extend_to_unsigned(copy, copy.run_complex);
  }
  registry.extend_to_unsigned(registry.get("relight::scalar_tensor"), [](Arguments all) {
    return Value(converted(number_tensor(all[0]), dtype_from_code(all[1].as_int())));
  });
  for (const char* name : {"aten::index", "aten::index_select", "aten::gather", "aten::flip"}) {
    for (const Operator* op : registry.overloads(name))
      registry.extend_to_unsigned(*op, [op](Arguments all) { return pick_bits(*op, all); });
  }
}

}  // namespace relight
