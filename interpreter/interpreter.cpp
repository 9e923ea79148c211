#include "interpreter/interpreter.h"

#include <algorithm>
#include <new>

#include "interpreter/checks.h"
#include "runtime/containers.h"
#include "runtime/error.h"

namespace relight {
namespace {

class Frame {
 public:
  Frame(const Bytecode& code, std::span<Value> arguments, Context& context)
      : code_(code),
        context_(context),
        registers_(code.register_count),
        symbols_(code.symbol_count),
        at_(code.instructions.data()) {
    std::move(arguments.begin(), arguments.end(), registers_.begin());
  }

  std::variant<Value, Transfer> run();

  std::string traceback() const {
    return at_->node->location ? "\n" + at_->node->location->traceback() : "";
  }

 private:
  using Pointers = SmallVector<const Value*, 16>;

  const Value& read(Operand operand) const {
    return operand >= 0 ? registers_[operand] : code_.constants[~operand];
  }
  const Value& input(size_t index = 0) const { return read(at_->inputs[index]); }
  Value& output(size_t index = 0) { return registers_[at_->outputs[index]]; }

  Pointers input_pointers() const {
    Pointers pointers(at_->inputs.size(), boost::container::default_init);
    for (size_t index = 0; index < pointers.size(); ++index) pointers[index] = &input(index);
    return pointers;
  }

  std::vector<Value> input_values() const {
    std::vector<Value> values;
    values.reserve(at_->inputs.size());
    for (const Operand operand : at_->inputs) values.push_back(read(operand));
    return values;
  }

  void clear_dropped() {
    for (const Operand operand : at_->drops) registers_[operand] = {};
  }

  const Instruction* target() const { return &code_.instructions[at_->immediate]; }

  void call() {
    const Pointers arguments = input_pointers();
    Value result = at_->node->op()->run({arguments.data(), arguments.size()});
    if (at_->outputs.size() == 1) {
      output() = std::move(result);
    } else if (!at_->outputs.empty()) {
      unpack(result);
    }
  }

  void assign() {
    SmallVector<Value, 16> values;
    for (const Operand operand : at_->inputs) values.push_back(read(operand));
    clear_dropped();
    for (size_t index = 0; index < values.size(); ++index) output(index) = std::move(values[index]);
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
    check(at_->immediate < object.type()->fields().size(), "{} has no attribute '{}'",
          object.type()->name(), at_->node->get<std::string>());
    return object;
  }

  bool guard_holds() {
    const Check& check = at_->node->get<Exit>().check;
    if (const auto* layout = std::get_if<Matches>(&check)) {
      return matches(*layout, at_->node->output()->fact, input(), symbols_.data());
    }
    if (const auto* equals = std::get_if<Equals>(&check)) return input().is_same(equals->value);
    if (const auto* condition = std::get_if<Condition>(&check)) {
      return condition->holds(symbols_.data());
    }
    const Instruction* exit = target() - 1;
    return std::ranges::all_of(code_.watched[exit->immediate], &Constancy::holds);
  }

  void view() {
    const Tensor& base = input().as_tensor();
    Layout layout = evaluate_layout(*at_->node->output()->layout(), symbols_.data());
    layout.offset += base.layout().offset;
    output() = base.view(std::move(layout));
  }

  /// Returns the instruction to go on with.
  const Instruction* launch() {
    const CompiledGroup& group = code_.groups[at_->immediate];
    const Pointers inputs = input_pointers();
    if (has_overlap(group.plan, {inputs.data(), inputs.size()}, symbols_.data())) return at_ + 1;
    SmallVector<Tensor> results = run_group(group, {inputs.data(), inputs.size()}, symbols_.data());
    for (size_t index = 0; index < results.size(); ++index) {
      output(index) = std::move(results[index]);
    }
    context_.stats.kernels += std::ssize(group.functions);
    return &code_.instructions[group.next];
  }

  Transfer transfer(Transfer::Cause cause, const Resume& resume) const {
    return {cause, resume.index, input_values(), at_->node, at_->immediate};
  }

  const Bytecode& code_;
  Context& context_;
  SmallVector<Value, 64> registers_;
  SmallVector<int64_t, 16> symbols_;
  const Instruction* at_;
};

std::variant<Value, Transfer> Frame::run() {
  auto exit_cause = Transfer::Cause::failed_guard;
  while (true) {
    const Instruction* next = at_ + 1;
    switch (at_->opcode) {
      case Opcode::call:
        call();
        break;
      case Opcode::call_tensor_op:
        ++context_.stats.interpreted_ops;
        call();
        break;
      case Opcode::call_product:
        ++context_.stats.kernels;
        call();
        break;
      case Opcode::assign:
        assign();
        at_ = next;
        continue;
      case Opcode::drop:
        break;
      case Opcode::jump:
        next = target();
        break;
      case Opcode::jump_unless:
        if (!input().as_bool()) next = target();
        break;
      case Opcode::loop_test:
        if (input(0).as_int() >= input(1).as_int() || !input(2).as_bool()) next = target();
        break;
      case Opcode::loop_next:
        registers_[at_->inputs[0]] = input().as_int() + 1;
        next = target();
        break;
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
        output() = make_ref<Object>(at_->node->output()->type);
        break;
      case Opcode::unpack:
        unpack(input());
        break;
      case Opcode::get_attribute:
        output() = accessed_object().get(at_->immediate);
        break;
      case Opcode::set_attribute:
        accessed_object().set(at_->immediate, input(1));
        break;
      case Opcode::is_instance:
        output() = input().has_type(*at_->node->get<TypePtr>());
        break;
      case Opcode::finish:
        return input();
      case Opcode::profile:
        if (context_.profile != nullptr) context_.profile->record(at_->node->site, input());
        break;
      case Opcode::loop_header:
        if (const auto& resume = at_->node->get<Resume>(); context_.leaves_loop(resume.index)) {
          return transfer(Transfer::Cause::hot_loop, resume);
        }
        break;
      case Opcode::guard:
        if (!guard_holds()) break;
        if (context_.stress->fails_next()) {
          exit_cause = Transfer::Cause::forced_failure;
        } else {
          next = target();
        }
        break;
      case Opcode::bail_out:
        ++context_.stats.bailouts;
        return transfer(exit_cause, at_->node->get<Exit>().resume);
      case Opcode::evaluate:
        output() = std::get<SymInt>(at_->node->output()->fact).evaluate(symbols_.data());
        break;
      case Opcode::view:
        view();
        break;
      case Opcode::launch:
        next = launch();
        break;
    }
    clear_dropped();
    at_ = next;
  }
}

}  // namespace

std::variant<Value, Transfer> interpret(const Bytecode& bytecode, std::span<Value> arguments,
                                        Context& context) {
  Frame frame(bytecode, arguments, context);
  try {
    return frame.run();
  } catch (const Error& error) {
    throw Error(error.what() + frame.traceback());
  } catch (const std::bad_alloc&) {
    throw Error("out of memory" + frame.traceback());
  } catch (const std::length_error&) {
    throw Error("out of memory" + frame.traceback());
  }
}

Value evaluate_graph(const Graph& graph, std::vector<Value> arguments) {
  CallStats stats;
  Context context{stats};
  return std::get<Value>(interpret(compile_baseline(graph, false), arguments, context));
}

}  // namespace relight
