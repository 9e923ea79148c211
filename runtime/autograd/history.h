#pragma once

// What a tensor remembers of how it was computed. See docs/gradients.md.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/operator/operator.h"

namespace relight {

struct TapeStep;

/// One result of a step.
struct Edge {
  Ref<TapeStep> step;
  uint32_t result = 0;
};

/// Where `backward` adds up a tensor's `.grad`.
struct GradientSum : RefCounted {
  std::optional<Tensor> total;
  /// Whether a host has asked for it on the CPU, although a GPU may compute it.
  bool stays_on_host = false;
};

/// A call of a view operator, which can be repeated on another tensor.
struct ViewCall {
  /// It is null where it stands for more views than are worth keeping.
  const Operator* op;
  /// The first is `None`, in place of the viewed tensor.
  std::vector<Value> arguments;
};

/// Takes the gradient of each result that has one, and gives that of each operand.
using StepPullback = std::function<std::vector<Tensor>(std::span<const std::optional<Tensor>>)>;

/// The number of the one tape that records what hosts compute between their calls.
inline constexpr uint32_t hosts_tape = 2;

/// One recorded call, or else the place where the gradient of a leaf arrives.
struct TapeStep : RefCounted {
  enum class Kind : uint8_t {
    call,
    /// Part of a tensor was overwritten through a view. The first argument is the tensor, and the
    /// second is what the view holds now.
    write_through_view,
    /// A host has called a method, which can be differentiated only as a whole.
    method,
    leaf,
    /// Stands for all that an earlier call of a method has computed.
    ended,
  };

  /// An operand that requires a gradient.
  struct Link {
    Edge source;
    uint32_t argument;
    /// Its place in the argument, if that is a list.
    uint32_t item;
    /// Has the operand's sizes and dtype, and not its elements.
    Tensor outline;
  };

  explicit TapeStep(Kind step_kind) : kind(step_kind) {}
  ~TapeStep() override;

  const Kind kind;
  /// Whether a backward pass has freed elements that the derivatives need.
  bool is_spent = false;
  /// The tape that recorded the step, or that last marked the leaf.
  uint32_t tape = 0;
  /// Steps are numbered in the order of their recording, and links lead to lower numbers.
  uint64_t number = 0;
  const Operator* op = nullptr;
  SmallVector<Link, 2> links;
  /// What the derivatives need of the call. The rest is `None`.
  std::vector<Value> arguments;
  SmallVector<Value, 1> results;
  /// The storages among those, each with the version that it must still have.
  SmallVector<std::pair<Ref<Storage>, uint32_t>, 2> versions;
  /// The way from a tensor to the view through which it was written.
  std::vector<ViewCall> views;
  std::unique_ptr<const StepPullback> pullback;
  /// The results that have a `.grad`.
  std::vector<std::pair<uint32_t, Ref<GradientSum>>> sums;
};

/// Ties a view to its parent, so that a write to either changes the history of both.
struct ViewTie : RefCounted {
  ViewTie(Tensor viewed, ViewCall view_call)
      : parent(std::move(viewed)), call(std::move(view_call)) {}

  Tensor parent;
  ViewCall call;
  /// The version of the storage for which the view's own history is right.
  uint32_t version = parent.storage()->version();
  /// The parent's `reshapes` when the view was taken.
  uint32_t parent_reshapes = 0;
  /// The number of ties between the view and its root, this one included.
  uint32_t depth = 1;
  /// The tape that made it.
  uint32_t tape = 0;
};

struct History : RefCounted {
  ~History() override;

  /// Gives null if the tensor has none.
  static History* find(const Tensor& tensor) {
    return static_cast<History*>(tensor.history().get());
  }
  static History& of(const Tensor& tensor);

  /// Its step is null unless the tensor requires a gradient.
  Edge edge;
  /// It is null unless the tensor is or was a leaf, or retains its gradient.
  Ref<GradientSum> sum;
  Ref<ViewTie> tie;
  /// How often the tensor's layout has been changed in place.
  uint32_t reshapes = 0;
};

inline bool is_differentiable(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The role as last recorded. `tape` is the number of the tape that is running, or 0.
GradientRole role_of(const Tensor& tensor, uint32_t tape = 0);

/// Makes the tensor a leaf that requires a gradient, or one that does not. Fails on integers.
void set_requires_grad(const Tensor& tensor, bool requires_grad, uint32_t tape = 0);
/// Gives the tensor the role `ended`.
void end_history(const Tensor& tensor);
/// Takes from each tensor in the value what it was computed from. Leaves stay as they are.
void forget_history(const Value& value);
/// Makes `copy` require a gradient if `original` is a leaf that does.
void copy_leaf_mark(const Tensor& original, const Tensor& copy);

/// A tensor with the same sizes and dtype that holds no memory of its own.
Tensor outline_of(const Tensor& tensor);

}  // namespace relight
