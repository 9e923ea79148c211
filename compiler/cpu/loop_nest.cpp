#include "compiler/cpu/loop_nest.h"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include <llvm/IR/Module.h>

#include "compiler/llvm/emitter.h"
#include "runtime/formula/math_library.h"

namespace relight {
namespace {

using Values = std::vector<llvm::Value*>;

constexpr int64_t many_polynomials = 16;

/// The consecutive points of the innermost axis that one run of the body covers.
struct Strip {
  llvm::Value* start;
  /// The vectors' width. Lanes without a point read zeros and write nothing.
  int64_t lanes;
  /// The first `count` lanes have a point, unless a mask says which do.
  int64_t count;
  llvm::Value* mask = nullptr;
};

/// Reads and writes the elements of one access in one strip.
class StripAccess {
 public:
  StripAccess(Emitter& emitter, const Access& access, llvm::Value* row, const Strip& strip)
      : emitter_(emitter),
        strip_(strip),
        dtype_(access.dtype),
        stride_(access.strides.back()),
        element_(emitter.stored_type(dtype_)),
        alignment_(element_alignment(dtype_)),
        first_(emitter.advance(row, dtype_, strip.start, stride_)) {}

  llvm::Value* load() {
    llvm::Type* type = llvm::FixedVectorType::get(element_, strip_.lanes);
    llvm::Value* vector = llvm::Constant::getNullValue(type);
    if (strip_.mask != nullptr && stride_.is(1)) {
      vector = emitter_.CreateMaskedLoad(type, first_, alignment_, strip_.mask, vector);
    } else if (strip_.mask != nullptr) {
      vector = emitter_.CreateMaskedGather(type, addresses(), alignment_, strip_.mask, vector);
    } else if (stride_.is(1)) {
      llvm::Type* exact = llvm::FixedVectorType::get(element_, strip_.count);
      vector = resize(emitter_.CreateAlignedLoad(exact, first_, alignment_), strip_.lanes);
    } else {
      for (int64_t lane = 0; lane < strip_.count; ++lane) {
        llvm::Value* element = emitter_.CreateAlignedLoad(element_, address(lane), alignment_);
        vector = emitter_.CreateInsertElement(vector, element, lane);
      }
    }
    return emitter_.from_stored(vector, dtype_);
  }

  void store(llvm::Value* value) {
    llvm::Value* vector = emitter_.to_stored(value, dtype_);
    if (strip_.mask != nullptr && stride_.is(1)) {
      emitter_.CreateMaskedStore(vector, first_, alignment_, strip_.mask);
    } else if (strip_.mask != nullptr) {
      emitter_.CreateMaskedScatter(vector, addresses(), alignment_, strip_.mask);
    } else if (stride_.is(1)) {
      emitter_.CreateAlignedStore(resize(vector, strip_.count), first_, alignment_);
    } else {
      for (int64_t lane = 0; lane < strip_.count; ++lane) {
        llvm::Value* element = emitter_.CreateExtractElement(vector, lane);
        emitter_.CreateAlignedStore(element, address(lane), alignment_);
      }
    }
  }

 private:
  llvm::Value* address(int64_t lane) {
    return emitter_.advance(first_, dtype_, emitter_.getInt64(lane), stride_);
  }

  llvm::Value* addresses() {
    llvm::Value* stride = emitter_.CreateVectorSplat(strip_.lanes, emitter_.index(stride_));
    llvm::Value* lanes = emitter_.CreateStepVector(stride->getType());
    return emitter_.CreateGEP(element_, first_, emitter_.CreateMul(lanes, stride));
  }

  /// Drops lanes, or adds zeros.
  llvm::Value* resize(llvm::Value* vector, int64_t lanes) {
    const int present = llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
    if (present == lanes) return vector;
    llvm::SmallVector<int> picks;
    for (int lane = 0; lane < lanes; ++lane) picks.push_back(std::min(lane, present));
    llvm::Value* zeros = llvm::Constant::getNullValue(vector->getType());
    return emitter_.CreateShuffleVector(vector, zeros, picks);
  }

  Emitter& emitter_;
  const Strip& strip_;
  DType dtype_;
  Index stride_;
  llvm::Type* element_;
  llvm::Align alignment_;
  llvm::Value* first_;
};

std::span<const uint32_t> operands_of(const Step& step) {
  return std::span(step.operands).first(info(step.primitive).arity);
}

/// How many loops must enclose each step.
std::vector<size_t> step_depths(const Kernel& kernel) {
  std::vector<size_t> depths;
  for (const Step& step : kernel.body.steps) {
    size_t depth = 0;
    for (const uint32_t operand : operands_of(step)) depth = std::max(depth, depths[operand]);
    if (step.primitive == Primitive::input && !kernel.inputs.at(step.immediate).is_number) {
      const std::vector<Index>& strides = kernel.inputs[step.immediate].strides;
      depth = strides.size();
      while (depth > 0 && strides[depth - 1].is(0)) --depth;
    }
    depths.push_back(depth);
  }
  return depths;
}

class LoopNest {
 public:
  LoopNest(const Kernel& kernel, int64_t register_bytes, llvm::Function& function)
      : kernel_(kernel),
        steps_(kernel.body.steps),
        depths_(step_depths(kernel)),
        register_bytes_(register_bytes),
        function_(function),
        emitter_(function, {.fuses_multiply_add = uses_fused_multiply_add()}),
        scalars_(steps_.size()) {}

  void emit() {
    load_slots();
    Addresses origin;
    for (const Access& input : kernel_.inputs) origin.inputs.push_back(emitter_.slot(input.slot));
    for (const Access& out : kernel_.outputs) origin.outputs.push_back(emitter_.slot(out.slot));
    emit_axis(0, origin);
    emitter_.CreateRetVoid();
  }

 private:
  /// Where each access has got to in the enclosing loops.
  struct Addresses {
    Values inputs;
    Values outputs;
  };

  void load_slots() {
    Values slots;
    for (llvm::Type* type : slot_types(kernel_, emitter_.getContext())) {
      llvm::Value* address =
          emitter_.CreateConstGEP1_64(emitter_.getInt64Ty(), function_.getArg(0), slots.size());
      slots.push_back(emitter_.CreateLoad(type, address, "slot" + llvm::Twine(slots.size())));
    }
    emitter_.set_slots(std::move(slots));
  }

  void emit_axis(size_t axis, const Addresses& at) {
    emit_scalars(axis, at);
    llvm::Value* begin = emitter_.getInt64(0);
    llvm::Value* end = emitter_.index(kernel_.axes.at(axis));
    if (axis == 0) {
      begin = function_.getArg(1);
      end = function_.getArg(2);
    }
    if (axis + 1 == kernel_.axes.size()) {
      emit_row(begin, end, at);
      return;
    }
    emitter_.loop(begin, end, emitter_.getInt64(1), [&](llvm::Value* position) {
      emit_axis(axis + 1, {advanced(at.inputs, kernel_.inputs, axis, position),
                           advanced(at.outputs, kernel_.outputs, axis, position)});
    });
  }

  Values advanced(Values addresses, std::span<const Access> accesses, size_t axis,
                  llvm::Value* position) {
    for (auto [address, access] : llvm::zip(addresses, accesses)) {
      if (access.is_number) continue;
      address = emitter_.advance(address, access.dtype, position, access.strides.at(axis));
    }
    return addresses;
  }

  void emit_scalars(size_t depth, const Addresses& at) {
    for (const auto [number, step] : llvm::enumerate(steps_)) {
      if (depths_[number] != depth) continue;
      scalars_[number] =
          step.primitive == Primitive::input
              ? emitter_.read(kernel_.inputs[step.immediate], at.inputs[step.immediate])
              : emitter_.compute(kernel_.body, step, scalars_);
    }
  }

  void emit_row(llvm::Value* begin, llvm::Value* end, const Addresses& row) {
    const Index extent = kernel_.axes.back();
    const int64_t lanes = strip_lanes();
    llvm::Value* rest = emitter_.CreateAnd(emitter_.CreateSub(end, begin), lanes - 1);
    llvm::Value* tail = emitter_.CreateSub(end, rest);

    if (extent.is_slot || extent.value >= lanes) {
      emit_strips(begin, tail, lanes, row,
                  [&](llvm::Value* at) { return Strip{at, lanes, lanes}; });
    }
    if (extent.is_slot) {
      // Narrow, since a processor that cannot mask small elements needs a branch for each lane.
      const int64_t few = register_bytes_ / std::max<int64_t>(widest_element(), sizeof(float));
      emit_strips(tail, end, few, row, [&](llvm::Value* at) { return masked_strip(at, end, few); });
    } else if (const int64_t count = extent.value % lanes; count > 0) {
      const int64_t enough = std::bit_ceil<uint64_t>(count);
      emit_strips(tail, end, enough, row,
                  [&](llvm::Value* at) { return Strip{at, enough, count}; });
    }
  }

  Strip masked_strip(llvm::Value* start, llvm::Value* end, int64_t lanes) {
    llvm::Value* left = emitter_.CreateTrunc(emitter_.CreateSub(end, start), emitter_.getInt32Ty());
    left = emitter_.CreateVectorSplat(lanes, left);
    llvm::Value* numbers = emitter_.CreateStepVector(left->getType());
    return {start, lanes, lanes, emitter_.CreateICmpSLT(numbers, left)};
  }

  void emit_strips(llvm::Value* begin, llvm::Value* end, int64_t lanes, const Addresses& row,
                   llvm::function_ref<Strip(llvm::Value*)> strip_at) {
    Values vectors;
    for (llvm::Value* scalar : scalars_) {
      vectors.push_back(scalar != nullptr ? emitter_.CreateVectorSplat(lanes, scalar) : nullptr);
    }
    emitter_.loop(begin, end, emitter_.getInt64(lanes),
                  [&](llvm::Value* start) { emit_body(strip_at(start), row, vectors); });
  }

  void emit_body(const Strip& strip, const Addresses& row, Values& vectors) {
    for (const auto [number, step] : llvm::enumerate(steps_)) {
      if (!is_vector(number)) continue;
      const size_t input = step.immediate;
      vectors[number] =
          step.primitive == Primitive::input
              ? StripAccess(emitter_, kernel_.inputs[input], row.inputs[input], strip).load()
              : emitter_.compute(kernel_.body, step, vectors);
    }
    for (const auto [number, output] : llvm::enumerate(kernel_.outputs)) {
      StripAccess(emitter_, output, row.outputs[number], strip)
          .store(vectors[kernel_.body.outputs.at(number)]);
    }
  }

  bool is_vector(size_t step) const { return depths_[step] == kernel_.axes.size(); }

  int64_t widest_element() const {
    int64_t widest = 1;
    for (const auto [number, step] : llvm::enumerate(steps_)) {
      if (is_vector(number)) widest = std::max(widest, item_size(step.dtype));
    }
    for (const Access& out : kernel_.outputs) widest = std::max(widest, item_size(out.dtype));
    return widest;
  }

  /// A polynomial is one long chain of dependent instructions, so it takes several registers'
  /// worth of lanes to keep the processor busy. Compile time grows with them.
  int64_t strip_lanes() const {
    int64_t polynomials = 0;
    for (const auto [number, step] : llvm::enumerate(steps_)) {
      polynomials += is_vector(number) && info(step.primitive).kind == PrimitiveKind::elementary;
    }
    const int64_t registers = polynomials > 0 && polynomials <= many_polynomials ? 4 : 2;
    return std::min(registers * register_bytes_ / widest_element(), range_alignment);
  }

  const Kernel& kernel_;
  const std::vector<Step>& steps_;
  const std::vector<size_t> depths_;
  const int64_t register_bytes_;
  llvm::Function& function_;
  Emitter emitter_;
  /// Null for the steps of the innermost loop.
  Values scalars_;
};

}  // namespace

void emit_loop_nest(const Kernel& kernel, const std::string& name, int64_t register_bytes,
                    llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  auto* signature = llvm::FunctionType::get(
      types.getVoidTy(), {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty()}, false);
  auto* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  function->getArg(0)->setName("slots");
  function->getArg(1)->setName("begin");
  function->getArg(2)->setName("end");
  LoopNest(kernel, register_bytes, *function).emit();
}

}  // namespace relight
