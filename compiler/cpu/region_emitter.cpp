#include "compiler/cpu/region_emitter.h"

#include <vector>

#include <llvm/IR/Module.h>

#include "compiler/cpu/loop_nest.h"
#include "compiler/llvm/emitter.h"
#include "compiler/llvm/region_walk.h"

namespace relight {
namespace {

class RegionEmitter final : RegionWalk {
 public:
  RegionEmitter(const Region& region, Emitter& emitter, llvm::Function& function)
      : RegionWalk(region, emitter),
        emitter_(emitter),
        caller_(function.getArg(0)),
        cells_(function.getArg(1)),
        run_errand_(function.getArg(2)) {}

  void emit_function() {
    for (uint32_t variable = 0; const auto& [dtype, is_local] : region_.variables) {
      locals_.push_back(is_local ? emitter_.new_variable(emitter_.register_type(dtype)) : nullptr);
      if (is_local) restore(variable);
      ++variable;
    }
    emit_statements();
  }

 private:
  void emit(const Region::Call& call) override {
    const Values operands = compute(call.operands);
    llvm::CallInst* result =
        call_at(operands.front(), emitter_.getDoubleTy(), llvm::ArrayRef(operands).drop_front());
    // It may set `errno`, which nothing here reads.
    result->setDoesNotAccessMemory();
    write(call.target, result);
  }

  void emit(const Region::RunKernel& run) override {
    Values slots = compute(run.operands);
    llvm::Value* extent = slots.front();
    slots.erase(slots.begin());
    if (run.inlined) {
      use_as_slots(std::move(slots), *run.inlined);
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

  void emit(const Region::Errand& errand) override {
    for (const uint32_t variable : errand.saved) save(variable);
    llvm::CallInst* answer = call_at(run_errand_, emitter_.getInt64Ty(),
                                     {caller_, cells_, emitter_.getInt64(errand.number)});
    // This tells LLVM that no kernel can write a cell.
    answer->addParamAttr(1, llvm::Attribute::NoCapture);
    write(errand.answer, answer);
    for (const uint32_t variable : errand.restored) restore(variable);
  }

  void emit(const Region::Leave& leave) override {
    for (const uint32_t variable : leave.saved) save(variable);
    emitter_.CreateRet(emitter_.getInt64(leave.exit));
  }

  llvm::CallInst* call_at(llvm::Value* address, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return emitter_.CreateCall(llvm::FunctionType::get(result, types, false), as_pointer(address),
                               arguments);
  }

  llvm::Value* read_cell(uint32_t variable) {
    return from_slot(emitter_.CreateLoad(emitter_.getInt64Ty(), slot_in(cells_, variable)),
                     variable);
  }

  void write_cell(uint32_t variable, llvm::Value* value) {
    emitter_.CreateStore(as_slot(value), slot_in(cells_, variable));
  }

  llvm::Value* read(uint32_t variable) override {
    return locals_[variable] != nullptr ? emitter_.read(locals_[variable]) : read_cell(variable);
  }

  void write(uint32_t variable, llvm::Value* value) override {
    if (locals_[variable] == nullptr) return write_cell(variable, value);
    emitter_.CreateStore(value, locals_[variable]);
  }

  void save(uint32_t variable) { write_cell(variable, read(variable)); }
  void restore(uint32_t variable) { write(variable, read_cell(variable)); }

  Emitter& emitter_;
  llvm::Value* caller_;
  llvm::Value* cells_;
  llvm::Value* run_errand_;
  /// The room for each variable, which is null unless it is local.
  std::vector<llvm::AllocaInst*> locals_;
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
  Emitter emitter(*function, target);
  RegionEmitter(region, emitter, *function).emit_function();
}

}  // namespace relight
