#include "compiler/frontend/gaps.h"

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/frontend/lowering.h"

namespace relight {
namespace {

/// The gap that a refusal's message names, if any. Other refusals are of an option or a situation,
/// and most are never reached.
std::optional<Gap> gap_told_by(std::string_view message) {
  for (const std::string_view opening : {"relight has no operator ", "relight has no overload of ",
                                         "relight has no class ", "relight has no method "}) {
    if (!message.starts_with(opening)) continue;
    message.remove_prefix(opening.size());
    return Gap{std::string(message.substr(0, message.find(' '))),
               std::string(message.substr(std::min(message.find('('), message.size())))};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Gap> gaps_in(const Graph& graph) {
  std::vector<Gap> gaps;
  for (const Node* node : graph.body()->nodes_recursively()) {
    if (node->name() != "relight::unsupported" || node->input()->constant() == nullptr) continue;
    if (std::optional<Gap> gap = gap_told_by(node->input()->constant()->as_string())) {
      if (node->location) gap->position = node->location->position();
      gaps.push_back(std::move(*gap));
    }
  }
  return gaps;
}

namespace frontend {
namespace {

/// Lowers each call on its own, without its arguments, to see whether anything goes by its name.
class CallSurvey {
 public:
  explicit CallSurvey(Definitions& definitions) : definitions_(definitions) {}

  std::vector<Gap> run() {
    const std::vector<Function*> functions = definitions_.all_functions();
    for (const Function* function : functions) {
      if (function->owner != nullptr) own_methods_.insert(function->syntax->name);
    }
    for (const Function* function : functions) visit(*function->file, function->syntax->body);
    return std::move(gaps_);
  }

 private:
  void visit(const File& file, Statements body) {
    for (const Statement& statement : body) {
      // What a `with` calls is a class, or part of the language.
      const bool is_with = statement.kind == Statement::Kind::with;
      visit(file, is_with ? statement[0].operands : statement.operands);
      visit(file, statement.body);
      visit(file, statement.otherwise);
    }
  }

  void visit(const File& file, Expressions expressions) {
    for (const Expression& expression : expressions) {
      if (expression.is(Expression::Kind::call)) try_call(file, expression);
      visit(file, expression.operands);
    }
  }

  void try_call(const File& file, const Expression& call) {
    // The source that is written for an exported program says itself what it could not express.
    if (call[0].text == "unsupported" && call.operands.size() == 2 && call[1].is_string()) {
      if (std::optional<Gap> gap = gap_told_by(call[1].value.as_string())) {
        gap->position = Location{file.source, call.offset}.position();
        gaps_.push_back(std::move(*gap));
      }
      return;
    }
    // An archive spells every operator as a function.
    const bool may_be_method = !file.paths.empty() && !own_methods_.contains(call[0].text);
    const Compiled bare = Lowering(definitions_, file, call.offset).bare_call(call, may_be_method);
    std::ranges::copy_if(gaps_in(*bare.graph), std::back_inserter(gaps_),
                         [](const Gap& gap) { return gap.arguments.empty(); });
  }

  Definitions& definitions_;
  std::set<std::string_view> own_methods_;
  std::vector<Gap> gaps_;
};

std::vector<Gap> gaps_of(Definitions& definitions, Function& function) {
  try {
    return gaps_in(*definitions.compile(function).graph);
  } catch (const Error&) {
    return {};  // It is reported for the method that needs the function, if any does.
  }
}

}  // namespace

std::vector<Gap> unknown_operators(Definitions& definitions) {
  return CallSurvey(definitions).run();
}

std::vector<Gap> all_gaps(Definitions& definitions) {
  std::vector<Gap> gaps = unknown_operators(definitions);
  for (Function* function : definitions.all_functions()) {
    std::ranges::move(gaps_of(definitions, *function), std::back_inserter(gaps));
  }
  return gaps;
}

}  // namespace frontend
}  // namespace relight
