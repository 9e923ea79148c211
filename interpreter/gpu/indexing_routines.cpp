// Masks and scatters on a GPU.

#include <fmt/ranges.h>

#include "interpreter/gpu/routines.h"
#include "runtime/containers.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Integers = GenericCall::Integers;

bool is_mask(const Value& index) {
  return index.is_tensor() &&
         (index.as_tensor().dtype() == DType::boolean || index.as_tensor().dtype() == DType::uint8);
}

/// Counts the elements that are set up to each one. The host waits for the last count, and each
/// element that is set then writes its position to the row that its count names. The others share a
/// spare row.
Tensor positions_in(GpuCall& gpu, const Tensor& mask) {
  const int64_t rank = mask.rank();
  if (mask.numel() == 0) return Tensor::empty(DType::int64, {0, rank}, mask.stream());
  const Tensor counts = run_script(
      gpu, "Tensor mask", "return ops.relight.compact(mask != 0).flatten().cumsum(0)", {mask});
  const int64_t count = item(counts.view({DType::int64, {}, {}, counts.numel() - 1})).as_int();
  if (count == 0 || rank == 0) return Tensor::empty(DType::int64, {count, rank}, mask.stream());

  std::vector<std::string> coordinates;
  for (int64_t dim = 0; dim < rank; ++dim) {
    Sizes along(rank, 1);
    along[dim] = -1;
    coordinates.push_back(
        fmt::format("ops.relight.positions(mask.size({})).view({}).expand_as(mask)", dim, along));
  }
  const Tensor rows = Tensor::empty(DType::int64, {count + 1, rank}, mask.stream());
  run_script(gpu, "Tensor mask, Tensor counts, Tensor(a!) rows",
             fmt::format(R"(
      positions = torch.stack([{}], -1).view(-1, {})
      places = ops.relight.compact(torch.where(mask != 0, counts - 1, rows.size(0) - 1))
      rows.scatter_(0, places.view(-1, 1).expand_as(positions), positions)
      return rows)",
                         fmt::join(coordinates, ", "), rank),
             {mask, counts.view(contiguous_layout(DType::int64, mask.sizes())), rows});
  return rows.view(contiguous_layout<int64_t>(DType::int64, {count, rank}));
}

std::optional<Value> find_nonzero(GpuCall& gpu, const Operator& /*op*/, Arguments arguments) {
  if (uncomputable_dtype(arguments[0])) return std::nullopt;
  return positions_in(gpu, arguments[0].as_tensor());
}

bool covers(const Tensor& mask, const Tensor& source, size_t first) {
  return mask.rank() > 0 && std::cmp_less_equal(first + mask.rank(), source.rank()) &&
         std::ranges::equal(mask.sizes(), std::span(source.sizes().data() + first, mask.rank()));
}

/// The arguments, with a vector of positions for each dimension that a mask covers.
std::optional<std::vector<Value>> without_masks(GpuCall& gpu, Arguments arguments) {
  std::vector<Value> indices;
  for (const Value& index : arguments[1].as_list().items) {
    if (!is_mask(index)) {
      indices.push_back(index);
      continue;
    }
    if (!covers(index.as_tensor(), arguments[0].as_tensor(), indices.size())) return std::nullopt;
    const Tensor positions = positions_in(gpu, index.as_tensor());
    for (int64_t dim = 0; dim < positions.sizes()[1]; ++dim)
      indices.emplace_back(positions.view({DType::int64,
                                           {positions.sizes()[0]},
                                           {positions.sizes()[1]},
                                           positions.numel() > 0 ? dim : 0}));
  }
  std::vector<Value> plain = {arguments[0], Value::list(std::move(indices))};
  for (size_t index = plain.size(); index < arguments.size(); ++index)
    plain.push_back(arguments[index]);
  return plain;
}

std::optional<Value> look_up(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const std::optional<std::vector<Value>> plain = without_masks(gpu, arguments);
  return plain ? gpu.run_as_kernels(op, ArgumentRow(*plain), Integers::fixed) : std::nullopt;
}

Value apart_from(const Tensor& target, const Value& operand) {
  const bool overlaps =
      operand.is_tensor() && operand.as_tensor().storage()->overlaps(*target.storage());
  return overlaps ? clone(operand.as_tensor()) : operand;
}

std::optional<Value> put(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const Tensor& target = arguments[0].as_tensor();
  if (uncomputable_dtype(target) || uncomputable_dtype(arguments[2]) ||
      !has_distinct_elements(target.layout()))
    return std::nullopt;
  const auto run_apart = [&](std::vector<Value> operands) {
    std::vector<Value> indices = operands[1].as_list().items;
    for (Value& index : indices) index = apart_from(target, index);
    operands[1] = Value::list(std::move(indices));
    operands[2] = apart_from(target, operands[2]);
    return gpu.run_as_kernels(op, ArgumentRow(operands), Integers::fixed).has_value();
  };
  // The optimizer can write a number through a mask without its positions.
  if (run_apart({arguments[0], arguments[1], arguments[2], arguments[3]})) return target;
  std::optional<std::vector<Value>> plain = without_masks(gpu, arguments);
  return plain && run_apart(std::move(*plain)) ? std::optional(arguments[0]) : std::nullopt;
}

}  // namespace

/// Totals of 16-bit floats are rounded only once, as on the CPU.
std::optional<Value> scatter_on_gpu(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const Tensor& target = arguments[0].as_tensor();
  if (!has_distinct_elements(target.layout()) || !result_layout(op, arguments)) return std::nullopt;
  if (arguments[2].as_tensor().numel() == 0) return target;
  const bool is_narrow =
      widened(target.dtype()) != target.dtype() || target.dtype() == DType::boolean;
  const DType dtype = is_narrow && op.accumulation.combine != nullptr
                          ? working_dtype(target.dtype())
                          : target.dtype();
  const auto as_vector = [&](const Value& operand) {
    return operand.as_tensor().view(at_least_vector(operand.as_tensor().layout()));
  };
  const Tensor totals = converted(as_vector(target), dtype);
  const std::array<Value, 4> plain = {
      totals, arguments[1], as_vector(apart_from(target, arguments[2])),
      converted(as_vector(apart_from(target, arguments[3])), dtype)};
  if (!gpu.run_as_kernels(op, ArgumentRow(plain), Integers::fixed)) return std::nullopt;
  if (dtype != target.dtype()) copy_elements(as_vector(target), totals);
  return target;
}

void add_indexing_routines(Routines& routines) {
  routines.insert(
      {{"aten::nonzero", find_nonzero}, {"aten::index", look_up}, {"aten::index_put_", put}});
}

}  // namespace relight
