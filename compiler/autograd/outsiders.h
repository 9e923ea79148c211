#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/autograd/survey.h"
#include "compiler/autograd/tokens.h"
#include "compiler/passes/editor.h"
#include "runtime/autograd/tape.h"

namespace relight {

/// The tensors that are known outside the code being differentiated: its arguments, the model's
/// weights, and whatever it lets escape.
///
/// Their roles are guarded where they come in. What the program does to their marks and to their
/// `.grad` is done to the tokens at once, and to the tensors only when it could be seen.
class Outsiders {
 public:
  Outsiders(Editor& editor, const GradientSurvey& survey, Tokens& tokens, Tape& tape)
      : editor_(editor), survey_(survey), tokens_(tokens), tape_(tape) {}

  /// Gives a token to a tensor that no operator of the graph has made.
  const Tensor& admit(Var* tensor, Node* user, bool needs_role);
  bool contains(const Tensor& token) const { return find(token) != nullptr; }
  /// Guards that a change of this token's mark concerns no other token.
  void before_marking(const Tensor& token, Node* mark);
  void guard(Node* anchor, const std::function<Var*(Builder&)>& condition);

  /// Makes the token an outsider whose tensor is up to date at `anchor`. Returns whether that took
  /// an effect.
  bool publish(const Tensor& token, Node* anchor);
  /// Does so for the outsiders of the anchor's block.
  bool publish_all(Node* anchor);
  bool are_all_published() const;

 private:
  struct Outsider {
    Tensor token;
    /// Whether the tensor is marked at run time.
    bool is_marked;
    bool was_ever_marked = is_marked;
  };

  const Outsider* find(const Tensor& token) const;
  bool is_published(const Outsider& outsider) const;
  void guard_alone(const Tensor& token, bool is_variable, Node* anchor,
                   const std::function<bool(const Outsider&)>& is_rival);

  Editor& editor_;
  const GradientSurvey& survey_;
  Tokens& tokens_;
  Tape& tape_;
  std::vector<Outsider> outsiders_;
  /// A weight that is read twice is two constants.
  std::unordered_map<const Layout*, Tensor> constants_;
};

}  // namespace relight
