#pragma once

// From syntax to SSA. The members are spread over the lower_*.cpp files, by the headings below.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/frontend/definitions.h"

namespace relight::frontend {

using Statements = std::span<const Statement>;
using Expressions = std::span<const Expression>;

/// What a name or an expression stands for: nothing, a value, a dotted path that is no value, such
/// as `torch.add`, or a function that was defined inside this one.
using Meaning = std::variant<std::monostate, Var*, std::string, const Statement*>;

struct Binding {
  Meaning meaning;
  /// Whether the name still stands for the outer value, under a narrower type.
  bool is_refinement = false;
};

/// What one block binds.
using Scope = std::map<std::string_view, Binding>;

/// What the paths that left by `return`, `break` or `continue` take along. Since the IR has no
/// jumps, these values travel out through the results of branches. Null is a value that nobody
/// reads.
struct Departure {
  Var* result = nullptr;
  /// The rest matter inside a loop only.
  Var* returns = nullptr;
  Var* repeats = nullptr;
  std::vector<Var*> carried;
};

/// What has become of the paths that reach this point. Those that raised count for neither field.
struct Flow {
  bool goes_on = true;
  std::optional<Departure> departure;
  /// Whether the path has left, where some paths go on and others have departed.
  Var* has_left = nullptr;
};

/// A block that is being lowered.
struct Arm {
  Block* block = nullptr;
  Scope scope;
  Flow flow;
  /// The arm's result, where it belongs to an expression.
  Var* value = nullptr;
};

/// The narrower types that variables are known to have.
using Refinements = std::map<std::string_view, TypePtr>;

struct Test {
  Var* value = nullptr;
  /// The outcome, where types or constants decide it. Then the other side need not even be valid.
  std::optional<bool> settled;
  Refinements if_true;
  Refinements if_false;
};

/// What a `for` walks: a tuple's items, each with its own type, or else items by their index.
struct Iterable {
  std::vector<Var*> unrolled;
  Var* length = nullptr;
  std::function<Var*(Var* index)> item;
};

/// The left side of an assignment, with its operands evaluated once.
struct Place {
  std::function<Var*()> read;
  std::function<void(Var*)> write;
  /// What `read` gives of a tensor that is subscripted.
  enum class Part : uint8_t { none, view, copy };
  Part part = Part::none;
};

/// The name of an operator's in-place method, such as `__iadd__` for `+`.
std::string in_place_method(std::string_view symbol);

/// Lowers one function or one default value.
class Lowering {
 public:
  Lowering(Definitions& definitions, const File& file, uint32_t offset,
           bool is_in_autocast = false);

  /// A null `result` is inferred.
  Compiled function(Schema signature, TypePtr result, Statements body);
  Value default_value(const Expression& expression, const TypePtr& type);
  /// Lowers a call without its arguments, and a method's as that of a tensor. The result is empty
  /// after an error.
  Compiled bare_call(const Expression& call, bool may_be_method);

 private:
  struct Loop {
    /// The variables that it carries, with their values on entry.
    std::vector<std::pair<std::string_view, Var*>> carried;
    /// The condition of a `while`, or null for a `for`.
    const Expression* condition = nullptr;
    bool has_break = false;
  };

  /// What `return`, `break` and `continue` refer to.
  struct Targets {
    TypePtr result_type;
    Loop* loop = nullptr;
    bool is_unrolling = false;
  };

  /// Gives new nodes and errors a position, for as long as it lives.
  class At {
   public:
    At(Lowering& lowering, uint32_t offset);
    At(const At&) = delete;
    At& operator=(const At&) = delete;
    ~At() { builder_.location = std::move(outer_); }

   private:
    Nesting nesting_;
    Builder& builder_;
    LocationPtr outer_;
  };

  using Action = std::function<void()>;
  using Computation = std::function<Var*()>;

  // Variables and arms: lowering.cpp.
  const Binding* find(std::string_view name) const;
  void bind(std::string_view name, Meaning meaning);
  void refine(const Refinements& refinements);
  TypePtr type(const Expression& annotation);
  /// Goes on at the end of the arm's block, in its scope.
  void within(Arm& arm, const Action& action);
  /// Returns the function's result, or null if every path raises.
  Var* function_body(Statements body, TypePtr result_type);

  // Branches and the paths that leave: lower_branches.cpp.
  Test test(const Expression& expression);
  Test logical_test(const Expression& expression);
  Test instance_test(const Expression& subject, Var* value, const TypePtr& tested);
  Var* truth_of(Var* value);
  Var* choose(const Test& test, const Computation& if_true, const Computation& if_false);
  /// Returns whether it has lowered `rest` too.
  bool branch(const Statement& statement, Statements rest);
  std::pair<Arm, Arm> open_branch(Var* condition);
  Var* close_branch(Arm& yes, Arm& no);
  void merge_scopes(Arm& yes, Arm& no);
  void merge_flows(Arm& yes, Arm& no);
  /// Runs the action on the paths that go on.
  void unless_left(const Action& action);
  void leave(Departure departure) { flow_ = {false, std::move(departure)}; }
  void leave_function(Var* result);

  // Loops: lower_loops.cpp.
  void while_loop(const Statement& statement);
  void for_loop(const Statement& statement);
  Loop carried_by(const Statement& statement) const;
  void loop(Loop& state, Var* limit, Var* condition, const std::function<void(Var*)>& body);
  void end_iteration(bool is_break);
  Iterable iterable(const Expression& expression);
  Iterable iterable(Var* sequence);
  Iterable indexed(Iterable source);
  Iterable range(const std::vector<Var*>& bounds);
  Iterable zip(Expressions sources);
  Iterable enumerate(const Expression& call);
  void for_each(Iterable source, const std::function<void(Var*)>& body);
  Var* comprehension(const Expression& expression, const TypePtr& hint);
  void clauses(Expressions rest, const Action& innermost);

  // Other statements: lower_statements.cpp.
  void statements(Statements body);
  void statement(const Statement& statement);
  void assignment(const Statement& statement);
  void declaration(const Statement& statement);
  void assign(const Expression& target, Var* value);
  void destructure(const Expression& pattern, Var* value);
  void augment(const Expression& operation);
  void remove(const Expression& target);
  void return_statement(const Statement& statement);
  void with(const Statement& statement);
  void managed(const Statement& statement, Var* manager);
  /// Ends the region that has just been entered, after its body.
  void with_gradients(Var* is_enabled, const Statement& statement);
  void autocast_region(const Action& body);
  [[noreturn]] void raise(std::string_view exception, const Expression* message);
  void assertion(Expressions operands);
  Place place(const Expression& target);

  // Expressions: lower_expressions.cpp. A hint is the type that is wanted, and guides literals.
  Meaning meaning(const Expression& expression, const TypePtr& hint = nullptr);
  Var* value(const Expression& expression, const TypePtr& hint = nullptr);
  Var* as_value(const Meaning& meaning);
  Var* path_value(std::string_view path);
  Var* constant(Constant& definition);
  std::vector<Var*> values(Expressions expressions, std::span<const TypePtr> hints = {});
  Var* tuple(const Expression& expression, const TypePtr& hint);
  Var* container(const Expression& expression, const TypePtr& hint);
  Var* unary(const Expression& expression);
  Var* binary(std::string_view symbol, Var* left, Var* right);
  Var* apply_operator(std::string_view name, const CallArguments& arguments);

  // Attributes and objects: lower_objects.cpp.
  Meaning member(const Meaning& base, std::string_view name);
  Var* attribute(Var* object, std::string_view name);
  Var* tensor_property(Var* tensor, std::string_view name);
  void set_attribute(Var* object, std::string_view name, Var* value);
  TypePtr field_type(const Var* object, std::string_view name);
  Class* class_of(const Var* object);
  Function* find_method(const Var* object, std::string_view name);
  /// The object is the first argument.
  Var* call_method(std::string_view name, Vars arguments);
  Var* construct(Class& definition, Expressions arguments);
  /// Lowers `sort` or `sorted` on a list of objects, which calls their `__lt__`. Gives null for any
  /// other call.
  Var* sort_objects(std::string_view name, const CallArguments& arguments);
  Var* enum_member(Class& definition, std::string_view name);

  // Interfaces: lower_interfaces.cpp.
  /// The interface that is the object's type, or null if its type is no interface.
  Class* interface_of(const Var* object);
  Var* call_through(Class& interface, Var* object, std::string_view name, Expressions arguments);
  std::vector<Class*> possible_classes(const Var* object);
  /// Whether the object is of a class that one of the methods belongs to.
  Test ownership_test(Var* object, std::span<Function* const> methods);
  Var* dispatch(std::span<Function* const> methods, std::vector<Var*> inputs);
  /// The item of a `ModuleList` or a `ModuleDict` that is picked at run time.
  Var* submodule(Var* container, Var* key);

  // Subscripts: lower_subscripts.cpp.
  Place element(Var* base, const Expression& index);
  std::vector<Var*> slice_bounds(const Expression& slice);
  Var* tuple_element(Var* tuple, const Expression& index);
  Place tensor_element(Var* tensor, const Expression& index);

  // Calls: lower_calls.cpp.
  Var* call(const Expression& expression, const TypePtr& hint);
  Var* call_path(std::string_view path, Expressions arguments, const TypePtr& hint);
  Var* call_on(Var* object, std::string_view name, Expressions arguments, const TypePtr& hint);
  CallArguments call_arguments(Expressions arguments, Var* self = nullptr,
                               const Schema* signature = nullptr);
  std::vector<Var*> bind_arguments(const Schema& signature, const CallArguments& arguments);
  Var* call_function(Function& function, Expressions arguments, Var* self = nullptr);
  Var* call_function(Function& function, const CallArguments& arguments);
  /// The path of what a call calls, if it is a plain dotted name.
  std::string called_path(const Expression& expression) const;

  // What looks like a call but is part of the language: lower_builtins.cpp. These give null for
  // other paths.
  Var* special_form(std::string_view path, Expressions arguments, const TypePtr& hint);
  Var* builtin_function(std::string_view name, Expressions arguments);
  void expect_count(Expressions arguments, size_t least, size_t most);
  Var* list_of(Iterable source);
  Test isinstance(Expressions arguments);
  TypePtr tested_type(const Expression& expression, const TypePtr& subject);
  Var* profiler_call(std::string_view name);
  Var* named_attribute(Expressions arguments, bool only_asks);
  Var* fork(Expressions arguments);
  Var* to_list(Var* tensor, const TypePtr& hint);

  Definitions& definitions_;
  const File* file_;
  Compiled compiled_;
  Emitter emit_;
  std::vector<Scope> scopes_ = std::vector<Scope>(1);
  Flow flow_;
  Targets targets_;
};

}  // namespace relight::frontend
