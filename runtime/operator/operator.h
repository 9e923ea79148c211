#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/operator/schema.h"
#include "runtime/shape/fact.h"

namespace relight {

class Expr;
class Pointwise;
struct BlockMap;
struct TracedReduction;

/// The arguments of one call, in the order of the schema, with defaults filled in.
class Arguments {
 public:
  /// `dying` has a bit for each argument that the caller drops right after the call.
  Arguments(const Value* const* values, size_t size, uint32_t dying = 0)
      : values_(values), size_(static_cast<uint32_t>(size)), dying_(dying) {}

  size_t size() const { return size_; }
  const Value& operator[](size_t index) const { return *values_[index]; }
  /// `index` is below 32.
  bool is_dying(size_t index) const { return (dying_ >> index & 1) != 0; }

 private:
  const Value* const* values_;
  uint32_t size_;
  uint32_t dying_;
};

/// Values in a row as the arguments of a call. They must outlive it.
class ArgumentRow {
 public:
  explicit ArgumentRow(std::span<const Value> values) {
    for (const Value& value : values) pointers_.push_back(&value);
  }
  operator Arguments() const { return {pointers_.data(), pointers_.size()}; }

 private:
  SmallVector<const Value*, 12> pointers_;
};

/// How an operator is defined, and so what the compiler can do with it.
enum class Form : uint8_t {
  pointwise,      ///< A formula for one element.
  reduction,      ///< An initial value, a way to combine and a way to finish.
  view,           ///< A map from the layout of its first argument to another.
  positions,      ///< A vector whose elements are their own indices.
  gather,         ///< Picks along its first argument's last dimensions, as the others say.
  scatter,        ///< Combines its last argument into its first, where an index says.
  scan,           ///< The running totals of its first argument along a dimension.
  concatenation,  ///< A place in its result for each tensor of its first argument.
  padding,        ///< A place in its result for its first argument, and its third all around.
  margins,        ///< A padding that kernels read in place, at whatever index they need.
  contraction,    ///< Sums the products of its first two arguments over their last dimensions.
  block_map,      ///< A formula from each square window of an image to a square of its result.
  query,          ///< A function of integers and layouts that reads no element.
  composite,      ///< TorchScript source, inlined before the program runs.
  opaque,         ///< A C++ kernel.
};

/// The tensors on a GPU that an operator's `run` can take, because it touches their elements only
/// through copies or cuBLAS.
enum class Portability : uint8_t { none, floats, all };

/// Where an operator's results are, in a program that runs on a GPU.
enum class Whereabouts : uint8_t {
  /// A view or a written tensor stays where it is. Any other result is on the CPU if the operator
  /// has tensors and all of them are, and otherwise on the GPU.
  with_operands,
  host,
  gpu,
};

/// What passes may ask, beyond the schema.
struct Traits {
  /// Prints, raises or draws random numbers: never removed, merged, moved or run twice.
  bool has_side_effects = false;
  /// Never returns.
  bool raises = false;
  /// Changes the sizes, strides or storage of the tensor that it writes.
  bool reshapes = false;
  /// Does nothing but copy its second argument, broadcast and converted, over its first.
  bool overwrites = false;
  /// May fail on arguments that its shape function accepts, as with an index out of range.
  bool checks_elements = false;
  /// Accepts all arguments of the schema's types.
  bool never_fails = false;
  /// Moves values of the schema's `t` in and out of lists without looking at them.
  bool is_parametric = false;
  /// Does nothing but append its second argument to its first, a list, which it gives.
  bool appends = false;
  /// Gives the only element of a tensor as a number.
  bool reads_element = false;
  /// Makes for an exit what optimized code does without, from elements that no longer change.
  bool serves_exits = false;
  /// A matrix product or a convolution, which the statistics count as a kernel.
  bool is_product = false;
  /// Does nothing but fail where its first argument has an index outside the next two. A GPU only
  /// notes that, for the host to find at its next wait.
  bool checks_indices = false;
  /// Reads or changes what the `Tape` knows, which no equal tensor and no constant can tell.
  bool uses_tape = false;
  /// Computes gradients or reads them, so a method that has it needs a tape.
  bool needs_tape = false;
  Whereabouts whereabouts = Whereabouts::with_operands;
  Portability portability = Portability::none;
};

/// A concatenation's dense result, and the view of it that each part fills.
template <class Size>
struct PlacementOf {
  LayoutOf<Size> whole;
  std::vector<LayoutOf<Size>> parts;
};

/// Does what an operator on one or two numbers does. An operator with one argument gets it twice.
using ScalarFunction = void (*)(Value& result, const Value& a, const Value& b);

/// How machine code computes an operator on one or two numbers. At most one of these is set.
struct Arithmetic {
  /// Takes each argument as a bool, an int64 or a float64, and a single one twice. It `demand`s of
  /// its builder whatever the operator would fail without.
  Expr (*formula)(Expr a, Expr b) = nullptr;
  /// Functions that cannot fail, for what no primitive computes.
  double (*unary_function)(double) = nullptr;
  double (*binary_function)(double, double) = nullptr;

  bool is_known() const {
    return formula != nullptr || unary_function != nullptr || binary_function != nullptr;
  }
};

/// How a scatter or a scan takes a term into a total.
struct Accumulation {
  /// Is null where the term replaces the total.
  Expr (*combine)(Expr total, Expr term) = nullptr;
  /// The total of no terms, from which a scan starts.
  int identity = 0;
};

struct Operator {
  Schema schema;
  Form form = Form::opaque;
  Traits traits;

  /// Gives a tuple where the schema has several results, and `None` where it has none. A composite
  /// has no such function.
  std::function<Value(Arguments)> run;
  /// A shortcut for `run` on numbers, where the generic call would be most of the cost. May be
  /// null.
  ScalarFunction run_on_numbers = nullptr;
  Arithmetic arithmetic;
  Accumulation accumulation;

  /// The shape function, if there is one: a fact for each result. It throws `NotInferable` where
  /// it knows too little, and an `Error` where `run` would. If it returns, `run` cannot fail under
  /// the assumptions that it made, unless the operator `checks_elements`.
  std::function<std::vector<Fact>(std::span<const Fact>)> infer;

  std::shared_ptr<const Pointwise> pointwise;
  std::shared_ptr<const BlockMap> block_map;
  /// The places of a concatenation's parts, or of a padding's, which are the inside and then the
  /// borders.
  std::function<PlacementOf<SymInt>(std::span<const Fact>)> place;
  /// Traces a reduction, for arguments that `infer` accepts. Gives null where kernels cannot
  /// express it.
  std::function<std::unique_ptr<TracedReduction>(std::span<const Fact>)> trace_reduction;
  /// A composite's statements, over the names of the schema's arguments.
  std::string body;
  /// What `run` hands a call to if a tensor or the `dtype` among its arguments is complex. Without
  /// it such a call is refused, unless the operator only views, measures or copies its tensors.
  std::function<Value(Arguments)> run_complex;
  /// What `run` hands a call to if a tensor or the `dtype` among its arguments is uint16, uint32 or
  /// uint64.
  std::function<Value(Arguments)> run_unsigned;

  bool writes() const;
  /// Whether a call does more than give its results.
  bool has_effect() const { return traits.has_side_effects || writes(); }
  /// Whether it computes the elements of a tensor, be it a fresh one or an argument.
  bool computes_tensor() const;
  /// Applies its `whereabouts` to what is known of a call's tensors.
  bool runs_on_host(bool is_first_on_host, bool are_all_on_host) const;
  /// Calls `run`, for callers that hold the values in a row.
  Value call(std::span<const Value> arguments) const;
};

}  // namespace relight
