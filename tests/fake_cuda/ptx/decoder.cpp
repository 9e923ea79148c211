#include "tests/fake_cuda/ptx/decoder.h"

#include <utility>

#include "tests/fake_cuda/ptx/builder.h"
#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/statement.h"

namespace fake_cuda {
namespace {

using Flow = Instruction::Flow;

/// Appends one copy of a function's body to a kernel's code.
class Expansion {
 public:
  Expansion(const Function& function, const Declarations& module, Builder& builder,
            std::vector<Instruction>& code, const Expansion* caller = nullptr)
      : function_(function),
        module_(module),
        builder_(builder),
        code_(code),
        caller_(caller),
        tokens_(*function.body) {}

  /// `scope` holds the parameters.
  void run(Scope scope) {
    decode_block(std::move(scope));
    labels_[end_label] = code_.size();
    for (const auto& [position, label] : branches_) {
      const auto found = labels_.find(label);
      require(found != labels_.end(), Status::invalid_ptx, "PTX line {}: unknown label '{}'",
              code_[position].line, label);
      code_[position].target = found->second;
    }
  }

 private:
  /// Where `ret` goes. No token can spell it.
  static constexpr std::string_view end_label = "the end";

  void decode_block(Scope scope) {
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{")) {
        decode_block({.parent = &scope, .parameter_space = scope.parameter_space});
      } else if (tokens_.peek().starts_with('.')) {
        decode_directive(scope);
        tokens_.expect(";");
      } else {
        decode_labelled(scope);
      }
    }
  }

  void decode_directive(Scope& scope) {
    if (tokens_.accept(".reg")) {
      declare_registers(scope);
    } else if (tokens_.accept(".pragma")) {
      tokens_.next();
    } else if (at_variable(tokens_)) {
      const Variable variable = parse_variable(tokens_);
      if (variable.space == Space::global) tokens_.refuse("a global variable inside a function");
      scope.variables[variable.name] =
          builder_.place(variable, variable.space == Space::shared ? Space::shared : Space::local);
    } else {
      tokens_.refuse("unknown directive '{}'", tokens_.next());
    }
  }

  void declare_registers(Scope& scope) {
    parse_type(tokens_);
    do {
      const std::string_view name = tokens_.next();
      if (tokens_.accept("<")) {
        const Register count = tokens_.number();
        scope.ranges[name] = {builder_.add_registers(count), count};
        tokens_.expect(">");
      } else {
        scope.registers[name] = builder_.add_registers();
      }
    } while (tokens_.accept(","));
  }

  /// Reads a label or an instruction.
  void decode_labelled(const Scope& scope) {
    Instruction instruction = {.line = tokens_.line()};
    if (tokens_.accept("@")) {
      instruction.guard_is_negated = tokens_.accept("!");
      const std::string_view name = tokens_.next();
      instruction.guard = builder_.find_register(scope, name);
      if (!instruction.guard) tokens_.refuse("unknown predicate '{}'", name);
    }
    const std::string_view word = tokens_.next();
    if (!instruction.guard && tokens_.accept(":")) {
      if (!labels_.emplace(word, code_.size()).second) tokens_.refuse("a second '{}'", word);
      return;
    }

    instruction.opcode = word;
    if (word == "call" || word == "call.uni") return expand_call(instruction, scope);
    if (word == "bra" || word == "bra.uni") return add_branch(instruction, tokens_.next());
    if (word == "ret" || word == "ret.uni") return add_branch(instruction, end_label);
    Statement statement(instruction, tokens_, builder_, scope);
    decode_instruction(statement);
    statement.finish();
    code_.push_back(std::move(instruction));
  }

  void add_branch(Instruction branch, std::string_view label) {
    tokens_.expect(";");
    branch.flow = Flow::branch;
    branches_.emplace_back(code_.size(), label);
    code_.push_back(std::move(branch));
  }

  /// The callee's parameters and results become other names for the caller's variables.
  void expand_call(const Instruction& call, const Scope& scope) {
    if (call.guard) tokens_.refuse("a call with a guard");
    const std::vector<Symbol> results = parse_arguments(scope);
    if (!results.empty()) tokens_.expect(",");
    const Function& callee = find_callee(tokens_.next());
    tokens_.accept(",");
    const std::vector<Symbol> arguments = parse_arguments(scope);
    tokens_.expect(";");

    Scope inner = {.parameter_space = Space::local};
    const auto bind = [&](const std::vector<Variable>& formal, const std::vector<Symbol>& actual) {
      if (formal.size() != actual.size()) tokens_.refuse("the call does not fit {}", callee.name);
      for (size_t i = 0; i < formal.size(); ++i) inner.variables[formal[i].name] = actual[i];
    };
    bind(callee.results, results);
    bind(callee.parameters, arguments);
    Expansion(callee, module_, builder_, code_, this).run(std::move(inner));
  }

  std::vector<Symbol> parse_arguments(const Scope& scope) {
    std::vector<Symbol> arguments;
    if (!tokens_.accept("(") || tokens_.accept(")")) return arguments;
    do {
      const std::string_view name = tokens_.next();
      const std::optional<Symbol> argument = builder_.find_variable(scope, name);
      if (!argument) tokens_.refuse("the argument '{}' is no .param variable", name);
      arguments.push_back(*argument);
    } while (tokens_.accept(","));
    tokens_.expect(")");
    return arguments;
  }

  const Function& find_callee(std::string_view name) const {
    const auto found = module_.functions.find(name);
    if (found == module_.functions.end()) tokens_.refuse("the function {} is not defined", name);
    for (const Expansion* active = this; active != nullptr; active = active->caller_) {
      if (&active->function_ == &found->second) tokens_.refuse("{} is recursive", name);
    }
    return found->second;
  }

  const Function& function_;
  const Declarations& module_;
  Builder& builder_;
  std::vector<Instruction>& code_;
  const Expansion* caller_;
  Tokens tokens_;
  std::map<std::string_view, uint32_t> labels_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

constexpr size_t shared_bytes_limit = size_t{48} << 10;
constexpr size_t local_bytes_limit = size_t{512} << 10;

size_t parameter_bytes_limit(int version) { return version >= 81 ? 32764 : 4096; }

void check_size(const Function& entry, std::string_view space, const Layout& layout, size_t limit) {
  if (layout.size > limit) {
    entry.body->refuse("{} has {} bytes of {}, and the limit is {}", entry.name, layout.size, space,
                       limit);
  }
  if (layout.variables.size() > Layout::capacity) {
    entry.body->refuse("{} has too many variables in {}", entry.name, space);
  }
}

}  // namespace

Kernel decode_kernel(const Function& entry, const Declarations& module) {
  Kernel kernel = {.name = entry.name,
                   .largest_block = entry.largest_block,
                   .required_block = entry.required_block};
  Builder builder(kernel, module);
  Scope scope;
  for (const Variable& parameter : entry.parameters) {
    scope.variables[parameter.name] = builder.place(parameter, Space::parameter);
  }
  Expansion(entry, module, builder, kernel.code).run(std::move(scope));
  kernel.code.push_back({.opcode = "ret", .flow = Flow::exit});

  check_size(entry, "parameters", kernel.parameters, parameter_bytes_limit(module.version));
  check_size(entry, "shared memory", kernel.shared, shared_bytes_limit);
  check_size(entry, "local memory", kernel.local, local_bytes_limit);
  return kernel;
}

}  // namespace fake_cuda
