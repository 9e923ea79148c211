#include "compiler/cpu/region_emitter.h"

#include <map>
#include <vector>

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/cpu/loop_nest.h"
#include "compiler/llvm/emitter.h"

namespace relight {
namespace {

using Values = std::vector<llvm::Value*>;

class RegionEmitter {
 public:
  RegionEmitter(const Region& region, const Target& target, llvm::Function& function)
      : region_(region),
        emitter_(function, target),
        caller_(function.getArg(0)),
        cells_(function.getArg(1)),
        run_errand_(function.getArg(2)) {}

  void emit() {
    for (uint32_t variable = 0; const auto& [dtype, is_local] : region_.variables) {
      locals_.push_back(is_local ? emitter_.new_variable(emitter_.register_type(dtype)) : nullptr);
      if (is_local) restore(variable);
      ++variable;
    }
    for (const Region::Statement& statement : region_.statements)
      std::visit([this](const auto& each) { emit(each); }, statement);
    emitter_.CreateUnreachable();
  }

 private:
  void emit(const Region::Assign& assign) {
    const Values values = compute(assign.values);
    for (const auto [target, value] : llvm::zip_equal(assign.targets, values)) write(target, value);
  }

  void emit(const Region::Load& load) {
    llvm::Value* address = as_pointer(compute(load.address).front());
    write(load.target, emitter_.load_element(address, dtype_of(load.target)));
  }

  void emit(const Region::Call& call) {
    const Values operands = compute(call.operands);
    llvm::CallInst* result =
        call_at(operands.front(), emitter_.getDoubleTy(), llvm::ArrayRef(operands).drop_front());
    // It may set `errno`, which nothing here reads.
    result->setDoesNotAccessMemory();
    write(call.target, result);
  }

  void emit(const Region::RunKernel& run) {
    Values slots = compute(run.operands);
    llvm::Value* extent = slots.front();
    slots.erase(slots.begin());
    if (run.inlined) {
      for (auto [slot, type] : llvm::zip(slots, slot_types(*run.inlined, emitter_.getContext())))
        slot = emitter_.CreateBitOrPointerCast(as_slot(slot), type);
      emitter_.set_slots(std::move(slots));
      return emit_points(emitter_, *run.inlined, emitter_.getInt64(0), extent);
    }
    llvm::Value* function = slots.back();
    slots.pop_back();
    llvm::Value* array =
        emitter_.new_variable(llvm::ArrayType::get(emitter_.getInt64Ty(), slots.size()));
    for (size_t number = 0; number < slots.size(); ++number)
      emitter_.CreateStore(as_slot(slots[number]), slot_in(array, number));
    call_at(function, emitter_.getVoidTy(), {array, emitter_.getInt64(0), extent});
  }

  void emit(const Region::Errand& errand) {
    for (const uint32_t variable : errand.saved) save(variable);
    llvm::CallInst* answer = call_at(run_errand_, emitter_.getInt64Ty(),
                                     {caller_, cells_, emitter_.getInt64(errand.number)});
    // This tells LLVM that no kernel can write a cell.
    answer->addParamAttr(1, llvm::Attribute::NoCapture);
    write(errand.answer, answer);
    for (const uint32_t variable : errand.restored) restore(variable);
  }

  void emit(const Region::Label& label) {
    llvm::BasicBlock* block = block_of(label.number);
    block->moveAfter(emitter_.GetInsertBlock());
    emitter_.CreateBr(block);
    emitter_.SetInsertPoint(block);
  }

  void emit(const Region::Jump& jump) {
    llvm::BasicBlock* next = emitter_.new_block("next");
    llvm::MDNode* weights =
        jump.is_rare ? llvm::MDBuilder(emitter_.getContext()).createUnlikelyBranchWeights()
                     : nullptr;
    emitter_.CreateCondBr(jump.condition ? compute(*jump.condition).front() : emitter_.getTrue(),
                          block_of(jump.label), next, weights);
    emitter_.SetInsertPoint(next);
  }

  void emit(const Region::Leave& leave) {
    for (const uint32_t variable : leave.saved) save(variable);
    emitter_.CreateRet(emitter_.getInt64(leave.exit));
    emitter_.SetInsertPoint(emitter_.new_block("unreached"));
  }

  Values compute(const Formula& formula) {
    return emitter_.evaluate(formula, [this](uint32_t variable) { return read(variable); });
  }

  llvm::CallInst* call_at(llvm::Value* address, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return emitter_.CreateCall(llvm::FunctionType::get(result, types, false), as_pointer(address),
                               arguments);
  }

  llvm::Value* as_pointer(llvm::Value* address) {
    return emitter_.CreateBitOrPointerCast(address, emitter_.getPtrTy());
  }

  /// The bits of a bool, an int64 or a float64 in a `Slot`.
  llvm::Value* as_slot(llvm::Value* number) {
    return emitter_.CreateZExtOrBitCast(number, emitter_.getInt64Ty());
  }

  llvm::Value* slot_in(llvm::Value* array, uint32_t number) {
    return emitter_.CreateConstInBoundsGEP1_64(emitter_.getInt64Ty(), array, number);
  }

  llvm::Value* read_cell(uint32_t variable) {
    llvm::Type* type = emitter_.register_type(dtype_of(variable));
    llvm::Value* bits = emitter_.CreateLoad(emitter_.getInt64Ty(), slot_in(cells_, variable));
    return emitter_.CreateBitCast(
        emitter_.CreateTrunc(bits, emitter_.getIntNTy(type->getPrimitiveSizeInBits())), type);
  }

  void write_cell(uint32_t variable, llvm::Value* value) {
    emitter_.CreateStore(as_slot(value), slot_in(cells_, variable));
  }

  llvm::Value* read(uint32_t variable) {
    return locals_[variable] != nullptr ? emitter_.read(locals_[variable]) : read_cell(variable);
  }

  void write(uint32_t variable, llvm::Value* value) {
    if (locals_[variable] == nullptr) return write_cell(variable, value);
    emitter_.CreateStore(value, locals_[variable]);
  }

  void save(uint32_t variable) { write_cell(variable, read(variable)); }
  void restore(uint32_t variable) { write(variable, read_cell(variable)); }
  DType dtype_of(uint32_t variable) const { return region_.variables[variable].dtype; }

  llvm::BasicBlock* block_of(uint32_t label) {
    llvm::BasicBlock*& block = blocks_[label];
    if (block == nullptr) block = emitter_.new_block("label");
    return block;
  }

  const Region& region_;
  Emitter emitter_;
  llvm::Value* caller_;
  llvm::Value* cells_;
  llvm::Value* run_errand_;
  /// The room for each variable, which is null unless it is local.
  std::vector<llvm::AllocaInst*> locals_;
  std::map<uint32_t, llvm::BasicBlock*> blocks_;
};

}  // namespace

void emit_region(const Region& region, const Target& target, const std::string& name,
                 llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  auto* signature = llvm::FunctionType::get(
      types.getInt64Ty(), {types.getPtrTy(), types.getPtrTy(), types.getPtrTy()}, false);
  auto* function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  function->getArg(0)->setName("caller");
  function->getArg(1)->setName("cells");
  function->getArg(1)->addAttr(llvm::Attribute::NoAlias);
  function->getArg(2)->setName("run_errand");
  RegionEmitter(region, target, *function).emit();
}

}  // namespace relight
