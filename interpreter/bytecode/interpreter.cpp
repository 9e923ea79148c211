#include "interpreter/bytecode/interpreter.h"

#include <algorithm>
#include <new>
#include <utility>

#include "interpreter/bytecode/retreat.h"
#include "interpreter/events.h"
#include "interpreter/gpu/gpu_call.h"
#include "interpreter/gpu/gpu_loop.h"
#include "interpreter/gpu/stretch.h"
#include "interpreter/interruption.h"
#include "interpreter/module/own_slots.h"
#include "runtime/autograd/tape.h"
#include "runtime/containers.h"
#include "runtime/memory/spare_items.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "runtime/typed_containers.h"

namespace relight {
namespace {

class Frame final : Stepper {
 public:
  Frame(const Bytecode& code, std::span<Value> arguments, Context& context)
      : code_(code), context_(context), at_(code.instructions.data()) {
    state_.constants = code.constants.data();
    state_.registers.resize(code.register_dtypes.size());
    context.symbols.assign(code.symbol_count + 1, unbound_symbol);
    state_.symbols = {context.symbols.data(), context.symbols.size()};
    state_.arena.resize(code.buffer_count);
    std::move(arguments.begin(), arguments.end(), state_.registers.begin());
  }

  std::variant<Value, Transfer> run();

  std::string traceback() const { return traceback_suffix(origin().location); }

 private:
  const Value& input(size_t index = 0) const { return state_.read(at_->inputs[index]); }
  Value& output(size_t index = 0) { return state_.registers[at_->outputs[index]]; }
  const Origin& origin() const { return code_.origin(*at_); }
  int64_t* symbols() { return state_.symbols.data(); }
  const Instruction* target() const { return &code_.instructions[at_->target]; }

  std::vector<Value> input_values() const {
    std::vector<Value> values = take_spare_items();
    values.reserve(at_->inputs.size());
    for (const Operand operand : at_->inputs) values.push_back(state_.read(operand));
    return values;
  }

  void clear_dropped() {
    for (const Operand operand : at_->drops) state_.registers[operand] = {};
  }

  void close_retreat() const { std::exchange(context_.retreat, nullptr)->close(state_); }

  Value run(const Operator& op, Arguments arguments) const {
    return context_.gpu == nullptr ? op.run(arguments) : context_.gpu->run(op, arguments, origin());
  }

  [[gnu::noinline]] Value record(const Operator& op, Arguments arguments) const {
    const auto compute = [&] { return run(op, arguments); };
    return tape_->call(op, arguments, std::cref(compute));
  }

  void call() {
    const Operator& op = *at_->op;
    if (context_.retreat != nullptr && op.has_effect()) close_retreat();
    LocalVector<const Value*, 16> arguments(at_->inputs.size(), boost::container::default_init);
    for (size_t index = 0; index < arguments.size(); ++index) arguments[index] = &input(index);
    // No result may overwrite an operand that a derivative could need.
    const Arguments all(arguments.data(), arguments.size(), tape_ == nullptr ? at_->immediate : 0);
    Value result = tape_ == nullptr ? run(op, all) : record(op, all);
    if (at_->outputs.size() == 1) {
      output() = std::move(result);
    } else if (!at_->outputs.empty()) {
      unpack(result);
    }
  }

  void poll() const {
    if (watch_ != nullptr) watch_->poll();
  }

  void call_as_step() {
    poll();
    if (observer_ == nullptr) return call();
    observe(0, [&] { call(); });
  }

  /// This stays out of line, so that a run without an observer pays only for one branch.
  template <class Work>
  [[gnu::noinline, gnu::cold]] auto observe(int64_t launches, const Work& work)
      -> decltype(work()) {
    const TimedEvent step(context_.observer, Event::Stepped{origin().node, launches, symbols()});
    return work();
  }

  void compute() { at_->op->run_on_numbers(output(), input(), state_.read(at_->inputs.back())); }

  void assign() {
    size_t index = 0;
    for (; index < at_->inputs.size() - at_->drops.size(); ++index) output(index) = input(index);
    for (const Operand moved : at_->drops) output(index++) = std::move(state_.registers[moved]);
  }

  bool is_iteration_due() const {
    if (watch_ != nullptr) watch_->tick();
    return input(0).as_int() < input(1).as_int() && input(2).as_bool();
  }

  Value result() {
    const Operand operand = at_->inputs.front();
    if (operand < 0) return input();
    return std::move(state_.registers[operand]);
  }

  void unpack(const Value& sequence) {
    const auto& items =
        sequence.is(Value::Tag::list) ? sequence.as_list().items : sequence.as_tuple();
    check(items.size() == at_->outputs.size(), "Expected {} elements in a list but found {}",
          at_->outputs.size(), items.size());
    for (size_t index = 0; index < items.size(); ++index) output(index) = items[index];
  }

  void make_dict() {
    const Ref<Dict> dict = make_ref<Dict>();
    for (size_t index = 0; index < at_->inputs.size(); index += 2) {
      dict->set(input(index), input(index + 1));
    }
    output() = dict;
  }

  /// A cast in a hostile file can pass off one class as another.
  Object& accessed_object() const {
    Object& object = input().as_object();
    check(at_->immediate < object.type()->fields().size(),
          "{} has no attribute like that of the class it was cast to", object.type()->name());
    return object;
  }

  /// If the guard fails, this notes why for its exit.
  bool passes_guard() {
    const GuardCheck& check = code_.checks[at_->immediate];
    const bool holds = check.holds(input(), symbols());
    if (holds && !(context_.stress->is_on() && context_.stress->fails(origin().node))) return true;
    if (check.is_assertion()) fail_assertion(origin().node, input(), symbols());
    exit_cause_ = holds ? Transfer::Cause::forced_failure : Transfer::Cause::failed_guard;
    refused_ = input();
    report(context_.observer, Event::BailedOut{origin().node, &input(), symbols(), holds});
    return false;
  }

  void read_element() {
    const Tensor& tensor = input().as_tensor();
    output() = item(tensor.relative_view({.dtype = tensor.dtype(), .offset = input(1).as_int()}));
  }

  /// Where an iteration that is due goes on: at `body`, or wherever the loop's machine code stops.
  const Instruction* iterate(const Instruction* body) {
    if (at_->immediate == 0) return body;
    if (context_.gpu != nullptr) return iterate_on_gpu(body);
    const NativeLoop& loop = code_.native_loops[at_->immediate - 1];
    int64_t& kernels = context_.stats.kernels;
    if (observer_ == nullptr) return &code_.instructions[loop.run(code_, state_, *this, kernels)];
    return observe_loop(loop);
  }

  [[gnu::noinline]] const Instruction* iterate_on_gpu(const Instruction* body) {
    poll();
    const GpuLoop& loop = *code_.gpu_loops[at_->immediate - 1];
    if (loop.has_writes && context_.retreat != nullptr) close_retreat();
    const Event::Clock::time_point begin =
        observer_ != nullptr ? Event::Clock::now() : Event::Clock::time_point();
    int64_t kernels = 0;
    const std::optional<uint32_t> next = loop.run(code_, state_, *context_.gpu, kernels);
    if (!next) return body;
    context_.stats.kernels += kernels;
    report(observer_, Event::Stepped{origin().node, kernels, symbols()}, begin);
    return &code_.instructions[*next];
  }

  /// An observer wants to see each step, and a retreat each effect.
  [[gnu::noinline]] bool replay() {
    poll();
    Stretch& stretch = *code_.stretches[at_->immediate];
    if (observer_ != nullptr || (context_.retreat != nullptr && stretch.writes())) return false;
    return stretch.replay(state_, *context_.gpu, context_.stats, take_);
  }

  /// An observer sees a native loop as one step, and nothing of those inside.
  [[gnu::noinline, gnu::cold]] const Instruction* observe_loop(const NativeLoop& loop) {
    const Node* node = origin().node;
    int64_t& kernels = context_.stats.kernels;
    const int64_t before = kernels;
    const Event::Clock::time_point begin = Event::Clock::now();
    observer_ = nullptr;
    const uint32_t next = loop.run(code_, state_, *this, kernels);
    observer_ = context_.observer;
    report(observer_, Event::Stepped{node, kernels - before, symbols()}, begin);
    return &code_.instructions[next];
  }

  bool step(const Instruction& instruction) override {
    at_ = &instruction;
    return execute() == at_ + 1;
  }

  void poll_in(const Instruction& loop_next) override {
    at_ = &loop_next;
    poll();
  }

  /// Runs any instruction but those that may end the run, and returns the next one.
  [[gnu::always_inline]] inline const Instruction* execute();

  void view() {
    const LayoutFormula& layout = code_.layouts[at_->immediate];
    const Tensor& base = input().as_tensor();
    output() = layout.fixed() != nullptr ? base.relative_view(*layout.fixed())
                                         : base.relative_view(layout.evaluate(symbols()));
  }

  void before_write() const {
    if (context_.retreat != nullptr) close_retreat();
    if (context_.gpu != nullptr && !origin().is_private) context_.gpu->before_write();
  }

  /// Returns whether the kernels ran.
  bool launch() {
    poll();
    const CompiledGroup& group = code_.groups[at_->immediate];
    if (group.writes()) before_write();
    if (group.complaint())
      state_.fault_slots = context_.gpu->begin_check(origin(), *group.complaint());
    const auto run = [&] { return group.run(*at_, state_); };
    if (!(observer_ == nullptr ? run() : observe(group.launch_count(), run))) return false;
    context_.stats.kernels += group.launch_count();
    return true;
  }

  Transfer transfer(Transfer::Cause cause, uint32_t resume_index) const {
    return {cause, resume_index, input_values(), origin().node, at_->immediate, refused_};
  }

  const Bytecode& code_;
  Context& context_;
  Tape* const tape_ = code_.is_recorded ? context_.tape : nullptr;
  Watch* const watch_ = Watch::current();
  /// Who is told of each step, if anybody.
  const Observer* observer_ = context_.observer;
  const Instruction* at_;
  Transfer::Cause exit_cause_ = Transfer::Cause::failed_guard;
  Value refused_;
  FrameState state_;
  /// The recording of a stretch, while one is under way.
  Stretch::TakePtr take_;
};

const Instruction* Frame::execute() {
  const Instruction* next = at_ + 1;
  switch (at_->opcode) {
    case Opcode::call:
      poll();
      call();
      break;
    case Opcode::call_tensor_op:
      ++context_.stats.interpreted_ops;
      call_as_step();
      break;
    case Opcode::call_product:
      ++context_.stats.kernels;
      call_as_step();
      break;
    case Opcode::compute:
      compute();
      break;
    case Opcode::assign:
      assign();
      return next;
    case Opcode::drop:
      break;
    case Opcode::jump:
      next = target();
      break;
    case Opcode::jump_unless:
      if (!input().as_bool()) next = target();
      break;
    case Opcode::loop_test:
      return is_iteration_due() ? iterate(next) : target();
    case Opcode::loop_next:
      state_.registers[at_->inputs[0]] = input().as_int() + 1;
      return is_iteration_due() ? iterate(target()) : next;
    case Opcode::make_tuple:
      output() = Value::tuple(input_values());
      break;
    case Opcode::make_list:
      output() = Value::list(input_values());
      break;
    case Opcode::make_dict:
      make_dict();
      break;
    case Opcode::make_object:
      output() = make_ref<Object>(code_.types[at_->immediate]);
      break;
    case Opcode::unpack:
      unpack(input());
      break;
    case Opcode::get_attribute:
      output() = read_slot(accessed_object(), at_->immediate, context_.own_slots);
      break;
    case Opcode::set_attribute:
      before_write();
      write_slot(accessed_object(), at_->immediate, context_.own_slots, input(1));
      break;
    case Opcode::is_instance:
      output() = is_instance(input(), *code_.types[at_->immediate]);
      break;
    case Opcode::profile:
      for (Profile* profile : context_.profiles) profile->record(at_->immediate, input());
      break;
    case Opcode::guard:
      return passes_guard() ? target() : next;
    case Opcode::evaluate:
      output() = code_.sizes[at_->immediate].evaluate(symbols());
      break;
    case Opcode::view:
      view();
      break;
    case Opcode::element:
      read_element();
      break;
    case Opcode::launch:
      if (launch()) next = target();
      break;
    case Opcode::replay:
      return replay() ? target() : next;
    case Opcode::record:
      if (take_ != nullptr)
        code_.stretches[at_->immediate]->keep(std::move(take_), state_, context_.stats);
      break;
    case Opcode::finish:
    case Opcode::loop_header:
    case Opcode::bail_out:
      __builtin_unreachable();
  }
  clear_dropped();
  return next;
}

std::variant<Value, Transfer> Frame::run() {
  while (true) {
    switch (at_->opcode) {
      case Opcode::finish:
        return result();
      case Opcode::loop_header:
        if (context_.leaves_loop(at_->immediate, [this] { return input_values(); }))
          return transfer(Transfer::Cause::hot_loop, at_->immediate);
        clear_dropped();
        ++at_;
        break;
      case Opcode::bail_out:
        ++context_.stats.bailouts;
        return transfer(exit_cause_, code_.checks[at_->immediate].resume_index());
      default:
        at_ = execute();
    }
  }
}

}  // namespace

std::variant<Value, Transfer> interpret(const Bytecode& bytecode, std::span<Value> arguments,
                                        Context& context) {
  Frame frame(bytecode, arguments, context);
  try {
    return frame.run();
  } catch (const DeferredError&) {
    throw;
  } catch (const Error& error) {
    error.rethrow_as(error.what() + frame.traceback());
  } catch (const Interrupted& interruption) {
    throw Interrupted(interruption.what() + frame.traceback());
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory" + frame.traceback());
  } catch (const std::length_error&) {
    throw OutOfMemory("out of memory" + frame.traceback());
  }
}

Value evaluate_graph(const Graph& graph, std::vector<Value> arguments) {
  CallStats stats;
  Context context{stats};
  return std::get<Value>(interpret(compile_baseline(graph, false), arguments, context));
}

}  // namespace relight
