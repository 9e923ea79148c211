#include "tests/fake_cuda/ptx/statement.h"

#include <algorithm>
#include <utility>

#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {

Statement::Statement(Instruction& instruction, Tokens& tokens, Builder& builder, const Scope& scope)
    : instruction_(instruction), tokens_(tokens), builder_(builder), scope_(scope) {
  std::string_view rest = instruction.opcode;
  const auto split = [&] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    return part;
  };
  name_ = split();
  while (!rest.empty()) modifiers_.push_back({split()});
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier, &Modifier::text);
  if (found == modifiers_.end()) return false;
  found->is_taken = true;
  return true;
}

std::string_view Statement::take_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return {};
}

std::string_view Statement::take_one(std::initializer_list<std::string_view> choices) {
  const std::string_view choice = take_any(choices);
  if (choice.empty()) refuse(message("expected a modifier such as .{}", *choices.begin()));
  return choice;
}

Type Statement::take_type() {
  for (Modifier& modifier : modifiers_) {
    const std::optional<Type> type = Type::named(modifier.text);
    if (type && !std::exchange(modifier.is_taken, true)) return *type;
  }
  refuse("expected a type");
}

Space Statement::take_space() {
  return space_named(take_any({"global", "const", "shared", "local", "param"}))
      .value_or(Space::generic);
}

bool Statement::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](const Modifier& modifier) {
    const std::optional<Type> type = Type::named(modifier.text);
    return type && type->is_float();
  });
}

void Statement::begin_operand() {
  if (std::exchange(has_operand_, true) && !tokens_.accept(",")) refuse("too few operands");
}

Register Statement::parse_destination() {
  const std::string_view name = tokens_.next();
  if (name == "_") return temporary();
  const std::optional<Register> found = builder_.find_register(scope_, name);
  if (!found || *found < special::count) refuse(message("cannot assign to '{}'", name));
  return *found;
}

Register Statement::parse_source() {
  if (tokens_.at_number()) return constant(tokens_.number());
  const std::string_view name = tokens_.next();
  if (const std::optional<Register> found = builder_.find_register(scope_, name)) return *found;
  const std::optional<Symbol> variable = builder_.find_variable(scope_, name);
  if (!variable) refuse(message("unknown name '{}'", name));
  return constant(variable->address);
}

Registers Statement::parse_vector(Register (Statement::*parse_element)()) {
  begin_operand();
  const bool has_braces = tokens_.accept("{");
  Registers elements;
  do {
    elements.push_back((this->*parse_element)());
  } while (has_braces && tokens_.accept(","));
  if (has_braces) tokens_.expect("}");
  return elements;
}

Register Statement::destination() {
  begin_operand();
  return parse_destination();
}

std::optional<Register> Statement::second_destination() {
  if (!tokens_.accept("|")) return std::nullopt;
  return parse_destination();
}

Register Statement::source() {
  begin_operand();
  return parse_source();
}

Bits Statement::literal() {
  begin_operand();
  return tokens_.number();
}

Registers Statement::vector_destination() { return parse_vector(&Statement::parse_destination); }

Registers Statement::vector_source() { return parse_vector(&Statement::parse_source); }

Registers Statement::remaining_sources() {
  Registers sources;
  while (tokens_.peek() == ",") sources.push_back(source());
  return sources;
}

MemoryOperand Statement::memory_operand(Space space) {
  begin_operand();
  tokens_.expect("[");
  if (const std::optional<Symbol> variable = builder_.find_variable(scope_, tokens_.peek())) {
    const bool is_argument = space == Space::parameter && variable->space == Space::local;
    if (space != variable->space && space != Space::generic && !is_argument) {
      refuse(message("{} is in another state space", tokens_.peek()));
    }
    space = variable->space;
  } else if (space == Space::parameter) {
    space = scope_.parameter_space;
  }
  const Register base = parse_source();
  const Bits offset = tokens_.accept("+") ? tokens_.number() : 0;
  tokens_.expect("]");
  return {space, base, offset};
}

void Statement::assign(Register result, Operation operation, const Registers& sources) {
  if (sources.size() != operation.arity) refuse("wrong number of operands");
  add([result, sources, apply = std::move(operation.apply)](Warp& warp, Mask lanes) {
    Operation::Sources values = {};
    for (size_t i = 0; i < sources.size(); ++i) values[i] = warp[sources[i]].data();
    apply(warp[result], values, lanes);
  });
}

void Statement::copy(Register result, Register source) {
  assign(result, [](Bits value) { return value; }, {source});
}

Register Statement::derive(Operation operation, const Registers& sources) {
  const Register result = temporary();
  assign(result, std::move(operation), sources);
  return result;
}

void Statement::compute(Operation operation) {
  const Register result = destination();
  assign(result, std::move(operation), remaining_sources());
}

void Statement::refuse(std::string_view reason) const {
  fail(Status::invalid_ptx, "PTX line {}: {}: {}", instruction_.line, instruction_.opcode, reason);
}

void Statement::finish() {
  for (const Modifier& modifier : modifiers_) {
    if (!modifier.is_taken) refuse(message("unknown modifier .{}", modifier.text));
  }
  if (!tokens_.accept(";")) refuse(message("expected ';' and found '{}'", tokens_.peek()));
}

}  // namespace fake_cuda
