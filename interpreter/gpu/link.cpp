#include "interpreter/gpu/link.h"

#include <unordered_map>

#include "compiler/analysis/devices.h"
#include "compiler/kernel/gpu_mapping.h"
#include "interpreter/gpu/stretch.h"
#include "interpreter/gpu/translate_gpu_loop.h"
#include "interpreter/native/register_flow.h"
#include "runtime/cuda/code.h"

namespace relight {
namespace {

/// Gathers the program, and hands its functions out once it is loaded.
///
/// Small launches that follow each other become the stages of a sequence. That is only an offer:
/// the queue joins whichever stages do come in a row.
class Linker {
 public:
  Linker(Bytecode& code, const MemoryPlan& memory, const Backend& backend)
      : code_(code), memory_(memory), backend_(backend) {}

  void add_launches() {
    for (uint32_t index = 0; index < code_.instructions.size(); ++index) {
      const Instruction& instruction = code_.instructions[index];
      if (instruction.opcode == Opcode::launch) {
        add_group(index);
      } else if (comes_between_launches(index)) {
        end_sequence();
      }
      const bool skips =
          instruction.opcode == Opcode::launch || instruction.opcode == Opcode::guard;
      if (skips) usual_from_ = std::max(usual_from_, instruction.target);
    }
    end_sequence();
  }

  void add_loops(std::span<const RegisterSet> live) {
    for (uint32_t index = 0; index < code_.instructions.size(); ++index) {
      Instruction& test = code_.instructions[index];
      if (test.opcode != Opcode::loop_test) continue;
      // An inner loop gets a kernel too, for when that of the outer one cannot run or has left.
      std::optional<std::pair<GpuLoop, BlockLoop>> translated =
          translate_gpu_loop({code_, memory_, index + 1, test.target}, live, backend_);
      if (!translated) continue;
      code_.gpu_loops.push_back(std::make_shared<GpuLoop>(std::move(translated->first)));
      program_.loops.push_back(std::move(translated->second));
      test.immediate = code_.instructions[test.target - 1].immediate = code_.gpu_loops.size();
    }
  }

  void load() {
    if (uses_.empty() && program_.loops.empty()) return;
    const std::shared_ptr<const cuda::Code> loaded = backend_.compile_program(program_);
    // A back end that only looks at the program loads nothing.
    if (loaded == nullptr) return;
    const cuda::Function* kernels = loaded->functions().data();
    const cuda::Function* sequences = kernels + program_.kernels.size();
    for (const auto& [kernel, launch, alone, sequence] : uses_) {
      kernel->code = loaded;
      if (alone) kernel->alone = {kernels + *alone, backend_.shape_of(launch->kernel)};
      if (sequence) kernel->stage.value().sequence = sequences + *sequence;
    }
    for (const cuda::Function* next = sequences + program_.sequences.size();
         const auto& loop : code_.gpu_loops) {
      loop->code = loaded;
      loop->function = next++;
    }
  }

 private:
  struct Use {
    cuda::GpuKernel* kernel;
    const Launch* launch;
    /// Positions among the program's kernels and sequences.
    std::optional<size_t> alone;
    std::optional<size_t> sequence;
  };

  bool comes_between_launches(uint32_t index) const {
    if (index < usual_from_) return false;
    const Node* node = code_.origins[index].node;
    switch (code_.instructions[index].opcode) {
      case Opcode::call_tensor_op:
      case Opcode::call_product:
        return runs_on_host(node) != true;
      case Opcode::element:
        return !is_on_host(node->input());
      case Opcode::loop_test:
      case Opcode::loop_next:
        return true;
      default:
        return false;
    }
  }

  void add_group(uint32_t index) {
    CompiledGroup& group = code_.groups[code_.instructions[index].immediate];
    for (size_t number = 0;
         const Launch& launch : memory_.groups.at(code_.origins[index].node).plan.launches) {
      const size_t slots = launch.kernel.slot_count;
      const bool is_small = suits_one_block(launch) && slots < usual_gpu_parameters;
      if (!is_small || row_.size() == Sequence::most_stages ||
          row_parameters_ + slots > usual_gpu_parameters)
        end_sequence();
      uses_.push_back({&group.gpu_kernel(number++), &launch});
      if (is_small) {
        row_.push_back(uses_.size() - 1);
        row_parameters_ += slots;
      } else {
        give_own_grid(uses_.back());
      }
    }
  }

  void end_sequence() {
    const std::vector<size_t> row = std::exchange(row_, {});
    row_parameters_ = 1;
    if (row.size() == 1) give_own_grid(uses_[row.front()]);
    if (row.size() < 2) return;

    Sequence sequence;
    std::string text;
    for (uint32_t parameter = 1; const size_t use : row) {
      const Launch& launch = *uses_[use].launch;
      uses_[use].kernel->stage = {nullptr, static_cast<uint32_t>(sequence.stages.size()), parameter,
                                  Sequence::threads, most_steps_in_one_block};
      text +=
          print_kernel(sequence.stages.emplace_back(mapped_to_block(launch, Sequence::threads)));
      parameter += launch.kernel.slot_count;
      if (!(launch.outer_extent * launch.work).is_constant()) give_own_grid(uses_[use]);
    }
    const auto [known, is_new] = sequence_numbers_.try_emplace(text, program_.sequences.size());
    if (is_new) program_.sequences.push_back(std::move(sequence));
    for (const size_t use : row) uses_[use].sequence = known->second;
  }

  void give_own_grid(Use& use) {
    const auto [known, is_new] =
        kernel_numbers_.try_emplace(print_kernel(use.launch->kernel), program_.kernels.size());
    if (is_new) program_.kernels.push_back(use.launch->kernel);
    use.alone = known->second;
  }

  Bytecode& code_;
  const MemoryPlan& memory_;
  const Backend& backend_;
  GpuProgram program_;
  std::vector<Use> uses_;
  /// Equal kernels and equal sequences are there only once.
  std::unordered_map<std::string, size_t> kernel_numbers_;
  std::unordered_map<std::string, size_t> sequence_numbers_;
  /// The uses that will be the next sequence, and the parameters that it has with them.
  std::vector<size_t> row_;
  size_t row_parameters_ = 1;
  /// The instructions before this one run only where a guard or a launch has failed.
  uint32_t usual_from_ = 0;
};

}  // namespace

bool suits_one_block(const Launch& launch) {
  return static_cast<double>(launch.outer_extent.hint()) *
             static_cast<double>(launch.work.hint()) <=
         most_steps_in_one_block;
}

void link_for_gpu(Bytecode& code, const Graph& graph, const MemoryPlan& memory,
                  const Backend& backend) {
  for_each_within(graph.body(), [&](const Node* node) {
    const Tensor* folded = folded_tensor(node);
    if (folded != nullptr && !is_on_host(node->output()))
      folded->storage()->move_to(backend.stream);
  });
  const std::vector<RegisterSet> live = live_registers(code);
  for (uint32_t index = 0; index < code.instructions.size(); ++index) {
    Instruction& replay = code.instructions[index];
    if (replay.opcode != Opcode::replay) continue;
    replay.immediate = code.instructions[replay.target - 1].immediate = code.stretches.size();
    code.stretches.push_back(std::make_shared<Stretch>(survey_stretch(code, index, live)));
  }
  Linker linker(code, memory, backend);
  linker.add_launches();
  if (backend.compile_region) linker.add_loops(live);
  linker.load();
}

}  // namespace relight
