#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/autograd/history.h"

namespace relight {

/// Records the operators of one call of a method, or those of a host, by PyTorch's rules, and then
/// goes back over them.
///
/// It looks at no element, and computes only through its machine. So the interpreter can run it on
/// tensors, and the optimizer on tokens that stand for the variables of a graph.
class Tape {
 public:
  /// What computes for a tape.
  class Machine {
   public:
    /// Runs an operator, which may be a composite. Each operator that this takes goes through
    /// `call`.
    virtual Tensor apply(const Operator& op, std::span<const Value> arguments) = 0;
    /// Whether the two are sure to have the same sizes and dtype.
    virtual bool are_alike(const Tensor& a, const Tensor& b) const = 0;

   protected:
    ~Machine() = default;
  };

  /// While it lives, it is this thread's current tape.
  explicit Tape(Machine& machine);
  /// Takes up the tape with this number again.
  Tape(Machine& machine, uint32_t number);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Gives null outside a method that differentiates.
  static Tape* current();
  /// Tells the history of this call from that of earlier ones. It is never 0.
  uint32_t number() const { return number_; }

  /// Has `run` compute an operator's results, and gives them their history.
  Value call(const Operator& op, Arguments arguments, const std::function<Value()>& run);
  /// Gives fresh results a history that leads to operands which require a gradient.
  void add_method(std::span<const Tensor> operands, std::span<const Tensor> results,
                  StepPullback pullback);

  Machine& machine() const { return machine_; }
  Tensor apply(std::string_view qualified_name, std::initializer_list<Value> arguments) const;

  /// The place where the tensor's gradient arrives, with the writes to its parents taken in.
  Edge edge_of(const Tensor& tensor);
  GradientRole role(const Tensor& tensor);

  void set_requires_grad(const Tensor& tensor, bool requires_grad);
  void detach(const Tensor& tensor);
  /// Has `backward` give the tensor a `.grad`, although it is no leaf.
  void retain_grad(const Tensor& tensor);
  void add_to(const Ref<GradientSum>& sum, Tensor gradient);

  /// Operators are recorded only while this is set.
  bool is_enabled = true;

 private:
  uint64_t next_step_number();
  Ref<TapeStep> make_step(TapeStep::Kind kind);
  /// Gives null if no operand requires a gradient.
  Ref<TapeStep> begin_step(const Operator& op, Arguments arguments);
  void link(Ref<TapeStep>& step, const Operator& op, const Value& operand, uint32_t argument,
            uint32_t item);
  void keep_arguments(TapeStep& step, Arguments arguments);
  Value kept(TapeStep& step, const Value& argument);
  void finish_step(const Ref<TapeStep>& step, Arguments arguments, const Value& result);

  Value write(const Operator& op, Arguments arguments, const std::function<Value()>& run);
  void rescue(TapeStep& step, const Storage& overwritten);
  void note_write(const Tensor& target, const Ref<TapeStep>& step);
  void tie_to_parent(const Operator& op, Arguments arguments, const Tensor& view) const;
  void refresh(const Tensor& view);

  Machine& machine_;
  Tape* const outer_;
  const uint32_t number_;
  uint64_t step_count_ = 0;
  /// A `.grad` with a history refers to its own leaf, and would keep both alive for ever.
  std::vector<Ref<GradientSum>> sums_with_history_;
};

/// While it lives, the tape is on or off.
class Recording {
 public:
  Recording(Tape& tape, bool is_enabled)
      : tape_(tape), was_enabled_(std::exchange(tape.is_enabled, is_enabled)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { tape_.is_enabled = was_enabled_; }

 private:
  Tape& tape_;
  bool was_enabled_;
};

}  // namespace relight
