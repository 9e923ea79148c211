#include "interpreter/gpu/gpu_loop.h"

#include <algorithm>

#include "interpreter/gpu/gpu_call.h"
#include "interpreter/gpu/link.h"
#include "runtime/containers.h"
#include "runtime/cuda/portion.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

using Mirror = NativeLoop::Mirror;

constexpr int64_t word_size = sizeof(int64_t);
/// The items of a list keep their log alive, so it must not be large. A full one ends the kernel.
constexpr int64_t most_log_bytes = int64_t{1} << 20;
constexpr int64_t most_log_items = 1024;
constexpr int64_t most_logged_numbers = 256;

/// As with a guard, a stride does not count where no element depends on it.
bool matches(const Layout& actual, const Layout& expected) {
  if (actual.dtype != expected.dtype || actual.sizes != expected.sizes) return false;
  for (int64_t dim = 0; dim < actual.rank(); ++dim) {
    if (actual.sizes[dim] > 1 && actual.strides[dim] != expected.strides[dim]) return false;
  }
  return true;
}

/// One launch of a loop's kernel.
class KernelRun {
 public:
  KernelRun(const GpuLoop& loop, FrameState& frame, GpuCall& gpu)
      : loop_(loop), frame_(frame), gpu_(gpu), queue_(gpu.queue()), cells_(loop.mirrors.cells) {
    for (const LayoutFormula& layout : loop.layouts)
      layouts_.push_back(layout.evaluate(frame.symbols.data()));
    for (const Mirror& reference : loop.mirrors.references)
      first_values_.push_back(frame.read(reference.operand));
  }

  bool is_possible() const {
    const auto is_small = [&](const SizeFormula& steps) {
      return steps.evaluate(frame_.symbols.data()) <= most_steps_in_one_block;
    };
    // The interpreter knows how to end a constancy, and how to refuse a write.
    const auto is_writable = [&](Operand operand) {
      if (!frame_.read(operand).is_tensor()) return true;
      const Constancy& constancy = frame_.read(operand).as_tensor().storage()->constancy();
      return !constancy.holds() && !constancy.is_read_only();
    };
    // Two logs for one list would lose the order of its items.
    const auto has_own_list = [&](const GpuLoop::Log& log) {
      const Value& list = first_values_[log.list];
      return !list.as_list().constancy().holds() &&
             std::ranges::count_if(loop_.logs, [&](const auto& other) {
               return first_values_[other.list].is_same(list);
             }) == 1;
    };
    return std::ranges::all_of(loop_.steps, is_small) &&
           std::ranges::all_of(loop_.flags, &Constancy::holds) &&
           std::ranges::all_of(loop_.written, is_writable) &&
           std::ranges::all_of(loop_.logs, has_own_list);
  }

  uint32_t run(const Bytecode& code, int64_t& kernels) {
    if (loop_.has_seen_writes) gpu_.before_write();
    for (const auto& [instruction, site] : loop_.checks) {
      const std::string& complaint =
          code.groups[code.instructions[instruction].immediate].complaint().value();
      const std::array slots = gpu_.begin_check(code.origins[instruction], complaint);
      cell(loop_.fault_address) = slots[0];
      cell(site) = slots[1];
    }
    hand_over();
    const NativeLoop::Exit& exit = loop_.mirrors.exits[launch(code)];
    take_back(exit);
    // A loop that has only paused would otherwise queue its work far ahead of any time limit.
    const bool has_paused = code.instructions[exit.instruction].opcode == Opcode::loop_test;
    if (has_paused && loop_.mirrors.function != nullptr && !queue_.is_captured()) queue_.wait();
    kernels += cell(loop_.mirrors.launch_count);
    return exit.instruction;
  }

 private:
  int64_t& cell(uint32_t variable) { return cells_[variable].integer; }
  int64_t words_of(size_t layout) const {
    return ceil_div<int64_t>(static_cast<int64_t>(storage_size(layouts_[layout])), word_size);
  }

  Ref<Storage> allocate(int64_t words) const {
    return make_ref<Storage>(std::max<int64_t>(words, 1) * word_size, &queue_.stream());
  }

  int64_t trips_left() const {
    if (!loop_.trips) return std::numeric_limits<int64_t>::max();
    return frame_.read(loop_.trips->second).as_int() - frame_.read(loop_.trips->first).as_int();
  }

  /// The items keep all of their log alive, so a few of them move to a smaller one.
  Ref<Storage> without_waste(const Ref<Storage>& storage, const GpuLoop::Log& log) {
    if (cell(log.count) == 0 || 4 * cell(log.count) >= cell(log.capacity)) return storage;
    Ref<Storage> smaller = allocate(cell(log.count) * cell(log.spacing) / word_size);
    queue_.copy(smaller->data(), {storage->data(), smaller->size()});
    queue_.keep(smaller);
    return smaller;
  }

  void hand_over() {
    for (uint32_t symbol = 0; symbol < frame_.symbols.size(); ++symbol)
      cell(symbol) = frame_.symbols[symbol];
    for (const Mirror& number : loop_.mirrors.live_numbers)
      cells_[number.bits] = number.bits_for(frame_.read(number.operand));
    int64_t room_words = 0;
    for (const size_t layout : loop_.room_layouts) {
      cell(loop_.layout_words[layout]) = words_of(layout);
      room_words = std::max(room_words, words_of(layout));
    }
    for (size_t number = 0; const Mirror& reference : loop_.mirrors.references) {
      const Value& value = first_values_[number++];
      cell(reference.bits) = value.is_tensor() || value.is_number() ? bits_of(value) : 0;
      cell(reference.state) = state_of(value);
      if (reference.room)
        cell(*reference.room) = cuda::address_of(rooms_.emplace_back(allocate(room_words))->data());
      if (loop_.identities.contains(reference.operand))
        cell(loop_.identities.at(reference.operand).owner) = static_cast<int64_t>(number);
    }
    for (const GpuLoop::Log& log : loop_.logs) {
      const int64_t words = log.number_dtype ? 1 : std::max<int64_t>(words_of(log.layout), 1);
      cell(log.spacing) = words * word_size;
      const int64_t most =
          std::min({most_log_bytes / cell(log.spacing), most_log_items, trips_left()});
      cell(log.capacity) = log.number_dtype ? most_logged_numbers : std::max<int64_t>(most, 1);
      logs_.push_back(log.number_dtype ? nullptr : allocate(words * cell(log.capacity)));
      if (!log.number_dtype) cell(log.address) = cuda::address_of(logs_.back()->data());
    }
  }

  /// It has the exit, the reported variables, and then each log of numbers.
  Ref<Storage> allocate_report() {
    const int64_t first_log = 1 + std::ssize(loop_.reported);
    const int64_t logs = std::ranges::count(logs_, nullptr);
    Ref<Storage> report = allocate(first_log + logs * most_logged_numbers);
    for (int64_t word = first_log; const GpuLoop::Log& log : loop_.logs) {
      if (!log.number_dtype) continue;
      cell(log.address) = cuda::address_of(report->data()) + word * word_size;
      word += most_logged_numbers;
    }
    return report;
  }

  int64_t state_of(const Value& value) const {
    if (value.is_none()) return NativeLoop::empty;
    if (!value.is_tensor() || value.as_tensor().stream() == nullptr) return NativeLoop::in_frame;
    const auto found = std::ranges::find_if(
        layouts_, [&](const Layout& each) { return matches(value.as_tensor().layout(), each); });
    return found != layouts_.end() ? found - layouts_.begin() + 1 : int64_t{NativeLoop::in_frame};
  }

  /// Leaves the last values of the variables in the cells, and returns the exit.
  int64_t launch(const Bytecode& code) {
    const std::shared_ptr<const RegionFunction>& shadow = loop_.mirrors.function;
    const Ref<Storage> report = shadow == nullptr ? allocate_report() : nullptr;
    cuda::KernelLaunch launch = {.function = loop_.function, .threads = BlockLoop::threads};
    launch.arguments.push_back(report != nullptr ? cuda::address_of(report->data()) : 0);
    for (const uint32_t variable : loop_.parameters) launch.arguments.push_back(cell(variable));
    queue_.submit(std::move(launch));
    if (queue_.is_captured()) keep_memory(code);
    if (shadow != nullptr) return (*shadow)(nullptr, cells_.data(), nullptr);

    std::vector<Slot> words(report->size() / word_size);
    queue_.download(std::as_writable_bytes(std::span(words)), report->data());
    auto word = words.begin() + 1;
    for (const uint32_t variable : loop_.reported) cells_[variable] = *word++;
    for (const GpuLoop::Log& log : loop_.logs) {
      if (!log.number_dtype) continue;
      for (const Slot bits : std::span(word, cell(log.count)))
        first_values_[log.list].as_list().items.push_back(
            Mirror{.dtype = log.number_dtype}.number_for(bits));
      word += most_logged_numbers;
    }
    return words.front().integer;
  }

  void keep_memory(const Bytecode& code) {
    for (const Value& value : first_values_) {
      if (value.is_tensor()) queue_.keep(value.as_tensor().storage());
    }
    for (const auto* storages : {&rooms_, &logs_}) {
      for (const Ref<Storage>& storage : *storages) queue_.keep(storage);
    }
    for (const uint32_t group : loop_.groups) {
      for (const Tensor& constant : code.groups[group].constants()) queue_.keep(constant.storage());
    }
  }

  void take_back(const NativeLoop::Exit& exit) {
    for (uint32_t symbol = 0; symbol < frame_.symbols.size(); ++symbol)
      frame_.symbols[symbol] = cell(symbol);
    for (const Mirror& number : exit.live)
      frame_.registers[number.operand] = number.number_for(cells_[number.bits]);
    std::vector<size_t> first_items;
    for (size_t number = 0; const GpuLoop::Log& log : loop_.logs) {
      std::vector<Value>& items = first_values_[log.list].as_list().items;
      first_items.push_back(items.size());
      if (!log.number_dtype) logs_[number] = without_waste(logs_[number], log);
      for (int64_t item = 0; !log.number_dtype && item < cell(log.count); ++item) {
        const Layout& layout = layouts_[log.layout];
        items.emplace_back(Tensor(
            make_ref<cuda::Portion>(logs_[number], item * cell(log.spacing), storage_size(layout)),
            layout));
      }
      ++number;
    }
    for (const Mirror& reference : loop_.mirrors.references) {
      if (loop_.identities.contains(reference.operand))
        frame_.registers[reference.operand] = last_value_of(reference, first_items);
    }
  }

  Value last_value_of(const Mirror& reference, std::span<const size_t> first_items) {
    if (cell(reference.state) == NativeLoop::empty) return {};
    const GpuLoop::Identity& identity = loop_.identities.at(reference.operand);
    const int64_t owner = cell(identity.owner);
    const cuda::Address address = cell(reference.bits);
    if (owner < GpuLoop::own_room) {
      const GpuLoop::Log& log = loop_.logs[-owner - 1];
      const int64_t item = (address - cell(log.address)) / cell(log.spacing);
      return first_values_[log.list].as_list().items[first_items[-owner - 1] + item];
    }
    if (cell(identity.serial) == 0) return first_values_[owner - 1];

    Value& made = made_[cell(identity.serial)];
    if (!made.is_none()) return made;
    Layout layout = layouts_[cell(reference.state) - 1];
    if (owner == GpuLoop::own_room) {
      const auto is_it = [&](const Ref<Storage>& room) {
        return cuda::address_of(room->data()) == address;
      };
      return made = Tensor(*std::ranges::find_if(rooms_, is_it), layout);
    }
    const Tensor& base = first_values_[owner - 1].as_tensor();
    layout.offset = (address - cuda::address_of(base.bytes())) / item_size(layout.dtype);
    return made = base.relative_view(layout);
  }

  const GpuLoop& loop_;
  FrameState& frame_;
  GpuCall& gpu_;
  cuda::Queue& queue_;
  std::vector<Slot> cells_;
  std::vector<Layout> layouts_;
  /// What each reference held when the kernel began.
  std::vector<Value> first_values_;
  std::vector<Ref<Storage>> rooms_;
  std::vector<Ref<Storage>> logs_;
  /// The tensors that the kernel has made, by their serials.
  std::map<int64_t, Value> made_;
};

}  // namespace

std::optional<uint32_t> GpuLoop::run(const Bytecode& bytecode, FrameState& frame, GpuCall& gpu,
                                     int64_t& kernels) const {
  KernelRun run(*this, frame, gpu);
  return run.is_possible() ? std::optional(run.run(bytecode, kernels)) : std::nullopt;
}

}  // namespace relight
