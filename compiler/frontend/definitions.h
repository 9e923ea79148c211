#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/emitter.h"
#include "compiler/frontend/library.h"
#include "compiler/frontend/syntax.h"

namespace relight::frontend {

template <class T>
using NameMap = std::map<std::string, T, std::less<>>;

struct File {
  /// The dotted path that a name stands for where no variable has it.
  std::string expand(std::string_view name) const;

  SourcePtr source;
  FileSyntax syntax;
  /// The dotted path of each name that the file imports or defines. An archive has none, as it
  /// spells out every name.
  NameMap<std::string> paths;
};

struct Class;

struct Function {
  bool has_decorator(std::string_view name) const;

  const File* file = nullptr;
  const FunctionSyntax* syntax = nullptr;
  /// The class of a method, or null for a free function.
  Class* owner = nullptr;

  struct Compilation {
    std::optional<Compiled> result;
    bool is_under_way = false;
    bool was_inlined = false;
  };
  /// The compilations by the number of calls through interfaces that lead to the function, since it
  /// may lead to itself that way, and by whether they are for a region of autocast.
  std::map<std::pair<int, bool>, Compilation> compilations;
};

/// A name for a constant expression, or for a type.
struct Constant {
  const File* file = nullptr;
  const Expression* annotation = nullptr;
  const Expression* expression = nullptr;
  /// What the expression came to, at its first use.
  std::optional<Value> value;
  TypePtr type;
};

/// A module, a plain class, an interface, a named tuple or an enum.
struct Class {
  bool is_module() const { return syntax->base.starts_with("Module"); }
  bool is_interface() const { return syntax->base.ends_with("Interface"); }
  bool is_named_tuple() const { return syntax->base == "NamedTuple"; }
  bool is_enum() const { return syntax->base.ends_with("Enum"); }
  /// A property's methods go by the names that PyTorch saves, as in `__width_getter`.
  Function* find_method(std::string_view method_name);

  std::string name;
  const File* file = nullptr;
  const ClassSyntax* syntax = nullptr;
  NameMap<Function> methods;
  /// `Final` attributes, an enum's members or a named tuple's defaults.
  NameMap<Constant> constants;
  /// The modules that were loaded into each attribute that is declared as an interface.
  NameMap<std::vector<Class*>> submodules;
  /// The type, which is null until `Definitions::type_of` is asked. While the fields are being
  /// inferred from `__init__`, it has those that were assigned so far.
  TypePtr type;
  bool is_inferring = false;
  bool is_resolving = false;
};

/// What a program's sources define, by qualified name. Does each piece of work on first use.
class Definitions {
 public:
  /// One call through an interface, for as long as its callees are being compiled.
  class InterfaceCall {
   public:
    explicit InterfaceCall(Definitions& definitions) : depth_(definitions.interface_depth_) {
      ++depth_;
    }
    InterfaceCall(const InterfaceCall&) = delete;
    InterfaceCall& operator=(const InterfaceCall&) = delete;
    ~InterfaceCall() { --depth_; }

    int depth() const { return depth_; }

   private:
    int& depth_;
  };

  explicit Definitions(SavedCode code = {}, std::vector<Value> constants = {})
      : unparsed_(std::move(code)), saved_constants_(std::move(constants)) {}

  int format_version() const { return unparsed_.format_version; }
  /// The code that it was made with.
  SavedCode saved_code() const;

  /// Adds a file that a person wrote, whose names need no prefix within it.
  const File& add_script(Source source);

  Class* find_class(std::string_view path);
  /// Also finds a method, by its class's path and its name.
  Function* find_function(std::string_view path);
  Constant* find_constant(std::string_view path);
  /// Finds the constant with a path such as `CONSTANTS.c0`.
  const Value* find_saved_constant(std::string_view path) const;
  /// Every function and method, other than those of interfaces.
  std::vector<Function*> all_functions();

  const TypePtr& type_of(Class& definition);
  /// The signature as it is written, with `self` and the result.
  Schema declaration_of(const Function& function);
  /// `use` is blamed if the function turns out to call itself.
  const Compiled& compile(Function& function, const Location* use = nullptr,
                          bool is_in_autocast = false);
  /// A traced model calls each function once, and would hold its layers again at each level of
  /// nesting. So a graph is kept only from its second use on. Its signature stays.
  void note_inlined(Function& function, bool is_in_autocast);
  /// Compiles the function into a graph that is the caller's own.
  Method instantiate(Function& function);

  /// Counts the levels of every recursion that is under way, through all functions and types.
  Nesting nest(const File& file, uint32_t offset) { return {depth_, file.source, offset}; }

 private:
  File& add_file(Source source, const std::string& prefix);
  void add_class(const File& file, const ClassSyntax& syntax, std::string name);
  void load_file(std::string_view prefix);
  void load_all_files();
  TypePtr interface_type(const Class& interface);
  TypePtr declared_type(Class& definition);
  void infer_fields(Class& definition);
  Schema signature_of(const Function& function);

  SavedCode unparsed_;
  NameMap<const File*> saved_files_;
  std::vector<Value> saved_constants_;
  std::deque<File> files_;
  NameMap<Class> classes_;
  NameMap<Function> functions_;
  NameMap<Constant> constants_;
  int depth_ = 0;
  int interface_depth_ = 0;
  size_t callee_nodes_ = 0;
};

/// Makes an entry point of a compiled function, with its signature as callers from outside see it.
Method as_method(Compiled compiled, bool takes_self);

/// The prefix of the names in source text.
inline constexpr std::string_view script_prefix = "__torch__";

}  // namespace relight::frontend
