#include "compiler/llvm/cursor.h"

#include <utility>

#include "compiler/llvm/placement.h"

namespace relight {
namespace {

constexpr Index dense = {1};

}  // namespace

Cursor::Cursor(Emitter& emitter, const Kernel& kernel)
    : emitter_(&emitter),
      kernel_(&kernel),
      values_(kernel.body.steps.size()),
      totals_(kernel.reductions.size()),
      running_totals_(kernel.outputs.size()),
      point_(emitter.getInt64(0)) {
  for (const Access& access : accesses_of(kernel)) addresses_.push_back(emitter.slot(access.slot));
}

template <class StrideOf>
void Cursor::advance(llvm::Value* position, const StrideOf& stride_of) {
  for (auto [address, access] : llvm::zip(addresses_, accesses_of(*kernel_))) {
    const Index stride = stride_of(access);
    if (!access.is_number) {
      address = emitter_->advance(address, access.dtype, position, stride);
    } else if (!stride.is(0)) {
      address =
          emitter_->CreateAdd(address, emitter_->CreateMul(position, emitter_->index(stride)));
    }
  }
}

Cursor Cursor::along_axis(size_t axis, llvm::Value* position, std::optional<Lanes> points) const {
  Cursor inner = *this;
  inner.advance(position, [&](const Access& access) { return access.strides.at(axis); });
  inner.points_ = points;
  inner.last_axis_ = axis;
  return inner;
}

Cursor Cursor::along_loop(uint32_t loop, size_t level, llvm::Value* position,
                          std::optional<Lanes> points) const {
  Cursor inner = *this;
  inner.advance(position, [&](const Access& access) {
    return access.loop == loop ? access.loop_strides.at(level) : Index{};
  });
  llvm::Value* extent = emitter_->index(kernel_->loops[loop].extents[level]);
  inner.point_ = emitter_->CreateAdd(emitter_->CreateMul(point_, extent), position);
  if (points) {
    inner.points_ = points;
    inner.are_lanes_along_loop_ = true;
  }
  return inner;
}

void Cursor::compute(uint32_t step) {
  const Step& what = kernel_->body.steps[step];
  if (what.primitive != Primitive::input) {
    values_[step] = emitter_->compute(kernel_->body, what, values_);
  } else if (const auto reduction = reduction_of(*kernel_, what)) {
    values_[step] = totals_[*reduction];
  } else {
    values_[step] = read(what.immediate);
  }
}

llvm::Value* Cursor::demand(uint32_t step) {
  if (values_[step] != nullptr) return values_[step];
  const Step& what = kernel_->body.steps[step];
  if (!reduction_of(*kernel_, what)) {
    for (const uint32_t source : sources_of(*kernel_, what)) demand(source);
  }
  compute(step);
  return values_[step];
}

void Cursor::catch_up_with(const Cursor& outside) {
  for (auto [own, other] : llvm::zip_equal(values_, outside.values_)) {
    if (own == nullptr) own = other;
  }
}

llvm::Value* Cursor::target(uint32_t output) const {
  llvm::Value* address = addresses_[kernel_->inputs.size() + output];
  locate(address, kernel_->outputs[output]);
  return address;
}

llvm::Value* Cursor::read(uint32_t input) {
  const Access& access = kernel_->inputs[input];
  llvm::Value* address = addresses_[input];
  if (access.is_number) return read_number(address, access);
  llvm::Value* offsets = locate(address, access);
  return load(address, access, offsets);
}

llvm::Value* Cursor::read_number(llvm::Value* first, const Access& access) const {
  if (!points_ || stride_along_lanes(access).is(0))
    return emitter_->from_stored(first, access.dtype);
  llvm::Value* stride =
      emitter_->widen(emitter_->index(stride_along_lanes(access)), points_->lanes);
  return emitter_->CreateAdd(
      emitter_->widen(first, points_->lanes),
      emitter_->CreateMul(emitter_->CreateStepVector(stride->getType()), stride));
}

llvm::Value* Cursor::locate(llvm::Value*& address, const Access& access) const {
  // The offset comes last, so that the accesses of one slot share the rest of the arithmetic.
  address = emitter_->advance(address, access.dtype, emitter_->getInt64(1), {access.offset});
  llvm::Value* offsets = access.lookup ? values_[kernel_->body.outputs[*access.lookup]] : nullptr;
  if (offsets == nullptr || offsets->getType()->isVectorTy()) return offsets;
  address = emitter_->advance(address, access.dtype, offsets, dense);
  return nullptr;
}

llvm::Value* Cursor::load(llvm::Value* address, const Access& access, llvm::Value* offsets) const {
  if (!points_ || (stride_along_lanes(access).is(0) && offsets == nullptr)) {
    return emitter_->load_element(address, access.dtype);
  }
  const Index stride = stride_along_lanes(access);
  return LaneAccess(*emitter_, *points_, access.dtype, address, stride, offsets).load();
}

void Cursor::start_scans(uint32_t loop) {
  for (auto [total, output] : llvm::zip_equal(running_totals_, kernel_->outputs)) {
    if (output.loop != loop || !output.accrual || !output.accrual->initial) continue;
    llvm::Value* initial = emitter_->constant(output.accrual->dtype(), *output.accrual->initial);
    if (points_) initial = emitter_->widen(initial, points_->lanes);
    total = emitter_->new_variable(initial->getType());
    emitter_->CreateStore(initial, total);
  }
}

void Cursor::store(uint32_t output) {
  const Access& access = kernel_->outputs[output];
  llvm::Value* address = addresses_[kernel_->inputs.size() + output];
  llvm::Value* offsets = locate(address, access);
  llvm::Value* value = values_[kernel_->body.outputs[output]];
  if (llvm::AllocaInst* total = running_totals_[output]) {
    value = emitter_->combine(access.accrual->combine, emitter_->read(total), value);
    emitter_->CreateStore(value, total);
    if (access.dtype != access.accrual->dtype())
      value = emitter_->cast(value, access.accrual->dtype(), access.dtype);
  } else if (access.accrual) {
    value = emitter_->combine(access.accrual->combine, load(address, access, offsets), value);
  }
  if (points_) {
    LaneAccess(*emitter_, *points_, access.dtype, address, stride_along_lanes(access), offsets)
        .store(value);
  } else {
    emitter_->store_element(value, address, access.dtype);
  }
}

Index Cursor::stride_along_lanes(const Access& access) const {
  if (!are_lanes_along_loop_) return access.strides[last_axis_];
  return access.loop ? access.loop_strides.back() : Index{};
}

void Cursor::save(uint32_t step, llvm::Value* buffer) {
  const DType dtype = kernel_->body.steps[step].dtype;
  if (points_ && values_[step]->getType()->isVectorTy()) {
    buffer_access(dtype, buffer, *points_).store(values_[step]);
  } else {
    emitter_->store_element(values_[step], emitter_->advance(buffer, dtype, point_, dense), dtype);
  }
}

void Cursor::restore(uint32_t step, llvm::Value* buffer, bool varies_along_last_axis) {
  const DType dtype = kernel_->body.steps[step].dtype;
  if (points_ && (are_lanes_along_loop_ || varies_along_last_axis)) {
    values_[step] = buffer_access(dtype, buffer, *points_).load();
  } else {
    values_[step] = emitter_->load_element(emitter_->advance(buffer, dtype, point_, dense), dtype);
  }
}

/// The buffer has room for the lanes that a mask leaves out.
LaneAccess Cursor::buffer_access(DType dtype, llvm::Value* buffer, const Lanes& points) const {
  const Index point_size = {are_lanes_along_loop_ ? 1 : points.lanes};
  return {*emitter_, Lanes::of(points.count), dtype,
          emitter_->advance(buffer, dtype, point_, point_size), dense};
}

}  // namespace relight
