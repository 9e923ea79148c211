#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/passes/worklist.h"

namespace relight {

/// A part of the graph that has the shape of a pattern.
class Match {
 public:
  Match(const Graph& pattern, const Editor& editor, const Node* anchor)
      : pattern_(pattern), editor_(editor), anchor_(anchor), vars_(pattern.var_count()) {}

  /// What the pattern's `%name` stands for.
  Var* operator[](std::string_view name) const;
  const SymLayout& layout(std::string_view name) const { return *(*this)[name]->layout(); }
  /// The items of a list of integers, if all are constants.
  std::optional<Sizes> integers(std::string_view name) const;
  const AliasDb& aliases() const { return editor_.aliases(); }
  const Target& target() const { return editor_.target(); }

 private:
  friend class Matcher;

  const Graph& pattern_;
  const Editor& editor_;
  /// The match for the pattern's first node.
  const Node* anchor_;
  /// The match for each of the pattern's variables, by its id.
  std::vector<Var*> vars_;
};

/// A rewrite, declared as data.
struct Rewrite {
  /// IR text: pure calls without blocks. Its parameters match anything, and its constants equal
  /// values. It may have several results, and its nodes need not have a common root or be
  /// connected.
  std::string pattern;
  /// IR text or TorchScript source with the same parameters, and a result for each of the
  /// pattern's. It has no loop, as the guards behind one would have no resume point.
  std::string replacement;
  /// Whether to rewrite a match, which is asked only where each matched call has a layout for its
  /// result. An empty function accepts every match.
  std::function<bool(const Match&)> condition;
  /// Whether a node may be in one match with the pattern's first, which is asked of itself too.
  /// This cuts short the search for a pattern of like nodes. An empty function admits every node.
  std::function<bool(const Node* first, const Node* node)> admits;
  /// Whether the pattern is one call that may fail on its elements, and the replacement fails on
  /// the same ones.
  bool keeps_failures = false;
  /// Whether the pattern is one call, which needs no layout for its result and may write. The
  /// condition must then rule out each failure that the replacement would not repeat.
  bool takes_any_call = false;
  /// Writes the replacement, where its form depends on the ranks or the constants of a match.
  std::function<std::string(const Match&)> write_replacement;
};

/// Parses the rewrites once. The rule that it returns may be copied cheaply, and tries them in
/// order.
///
/// A match lies in one block. It is replaced at its last node, with whatever depends on its earlier
/// results moved behind, or else at its first. It is refused if
///
/// - a value inside it is used elsewhere, be it by an exit,
/// - one of its operands depends on one of its results, which would make a cycle,
/// - either way a node would cross a write to what it reads, or a guard that it may rely on.
///
/// Each new result is guarded to have the old one's layout, which shape inference then proves.
Rule rewriter(const std::vector<Rewrite>& rewrites);

}  // namespace relight
