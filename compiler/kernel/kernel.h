#pragma once

// The kernel IR: one loop nest, the strided accesses in it, and the formula between them. It names
// no tensor, and so serves as the key under which compiled code is shared.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/formula/formula.h"

namespace relight {

/// One argument of a launch.
union Slot {
  void* pointer;
  int64_t integer;  ///< Also a bool, as 0 or 1.
  double floating;
};

/// An extent or a stride: a constant, or the integer in a slot.
struct Index {
  int64_t value = 0;
  bool is_slot = false;

  bool is(int64_t constant) const { return !is_slot && value == constant; }
  bool operator==(const Index&) const = default;
};

/// How an output keeps a total of the values that the points of its loop give it.
struct Accrual {
  /// The formula from the inputs (total, term) to the next total.
  Formula combine;
  /// For a scan, the bits of the total before the first point. Each point stores the total so far,
  /// cast to the output's dtype. Without this, the total is what the element holds already.
  std::optional<uint64_t> initial;

  DType dtype() const { return combine.steps[combine.outputs.front()].dtype; }
  bool operator==(const Accrual&) const = default;
};

/// Where an input or an output of the formula is, at each point of the loop nest.
struct Access {
  uint32_t slot = 0;
  DType dtype = DType::float32;
  /// Whether the slot holds the number itself, a bool, int64 or float64, and not its address. An
  /// int64 grows by its strides, and so can be a point's own index.
  bool is_number = false;
  /// The stride along each of the kernel's axes, in elements.
  std::vector<Index> strides;
  /// The loop in which this input varies, or at each point of which this output is stored.
  std::optional<uint32_t> loop;
  /// The stride along each extent of `loop`, in elements.
  std::vector<Index> loop_strides;
  /// The position in `body.outputs` of an int64 number of elements to add to the address. Its step
  /// comes before an input's, and it is in bounds at every point. If it belongs to a loop, so does
  /// the access.
  std::optional<uint32_t> lookup;
  /// Only an output in a loop has one.
  std::optional<Accrual> accrual;
  /// Whether an input and an output are the same memory, with the same loop and strides. Both have
  /// the flag. The input reads what was there before the launch.
  bool is_in_place = false;
  /// The elements that the CPU adds to the address, so that many accesses can share one slot.
  int64_t offset = 0;
  /// Whether an input of `Tiles` lies in the order in which it is read, with the last panel as wide
  /// as the others.
  bool is_packed = false;

  bool operator==(const Access&) const = default;
};

/// An inner loop nest, which runs at each point of the axes. A step belongs to the loop of the
/// inputs that it depends on, which is never more than one, or else to none.
struct Loop {
  /// The extents, outermost first. There is at least one, and one in a slot may be 0.
  std::vector<Index> extents;

  bool operator==(const Loop&) const = default;
};

/// How many narrow integers the int32 operands of a dot product stand for. All their products are
/// added.
enum class Bundle : uint8_t {
  none,
  /// The term holds two int16, and the factor two int8 in its lower half.
  pairs,
  /// The term holds four uint8, and the factor four int8.
  quads,
  /// These are quads in which no uint8 exceeds 127.
  small_quads,
  /// The term and the factor each hold four int8.
  signed_quads,
};

/// Combines a term from each point of a loop, in any order. The result belongs to no loop.
struct Reduction {
  uint32_t loop = 0;
  /// The dtype of the term and of the result, which is never a 16-bit float.
  DType dtype = DType::float32;
  /// The bits of an identity of `combine`. Each partial total starts from it.
  uint64_t initial = 0;
  /// The formula from the inputs (total, term) to the next total. It is associative and
  /// commutative.
  Formula combine;
  /// The term's position in `body.outputs`. Its step belongs to `loop` or to none.
  uint32_t term = 0;
  /// The position in `body.outputs` of the second factor of a dot product: `total += term *
  /// factor`, which for floats rounds once where the processor can. `combine` is then an addition.
  std::optional<uint32_t> factor;
  Bundle bundle = Bundle::none;

  bool operator==(const Reduction&) const = default;
};

/// How the CPU runs a kernel whose reductions are all dot products of two inputs, or casts of them,
/// which alone lie in loops. Its axes are batches, panels, rows, and the columns of one panel. A
/// *task* is one panel of one block of rows. It sums a tile at a time in registers, and then does
/// the rest.
struct Tiles {
  uint32_t row_axes = 1;
  /// The rows in a tile, and those in a block, which holds a whole number of tiles.
  int64_t rows = 1;
  int64_t block_rows = 1;
  /// The vectors in a row of a tile. A panel may be as wide as several tiles.
  int64_t vectors = 1;
  /// Whether the tasks go through all batches before they go on to the next block.
  bool are_batches_inner = false;
  /// The columns of all panels together. The last panel may be narrower than the others.
  Index columns;
  /// About how many terms the tiles of a block sum before any of them goes on.
  int64_t depth = 1;
  /// The cache lines of packed inputs that a tile fetches ahead for each term.
  int64_t prefetches = 0;
  /// Whether a tile's vectors lie along its one loop instead, one for each of `vectors` columns. So
  /// it reads weights that have a row for each column where they are.
  bool runs_along_terms = false;

  bool operator==(const Tiles&) const = default;
};

/// How a GPU runs a kernel with a block of threads for each tile of rows and columns, whose
/// operands pass through shared memory. If it has reductions, these are dot products of a factor
/// that is the same along the columns and one that is the same along the rows. Otherwise it
/// transposes.
struct BlockTiles {
  enum class Role : uint8_t { batch, row, column };
  /// One for each axis. The last is among the columns.
  std::vector<Role> roles;
  int64_t rows;
  int64_t columns;
  bool uses_tensor_cores = false;

  bool operator==(const BlockTiles&) const = default;
};

/// A loop nest in which no output overlaps itself, another output, or an input other than in place.
/// So the points of the axes may run in any order. So may those of a loop, unless an output has a
/// lookup or an accrual: the kernel is then *ordered*, and neither vectors nor threads share a
/// loop.
struct Kernel {
  /// The extents, outermost first. There is at least one, and none is 0 in a launch.
  std::vector<Index> axes;
  std::vector<Access> inputs;
  std::vector<Access> outputs;
  /// The formula, whose first outputs are stored, one for each of `outputs`. The others are terms,
  /// factors and lookups. Its input `inputs.size() + k` is the result of reduction `k`, and that
  /// step comes after the steps of the reduction's term and factor.
  Formula body;
  uint32_t slot_count = 0;
  std::vector<Loop> loops;
  std::vector<Reduction> reductions;
  /// Whether vectors lie along the last extent of each loop, or else along the last axis.
  bool vectorizes_loops = false;
  /// The vectors' width, or 0 to leave it to the back end. It need not be a power of two.
  uint32_t lanes = 0;
  /// On a GPU, the threads that share the loops of each point: a power of two up to `warp_threads`,
  /// or a whole block. With more than one, only an access in a loop may be in place. The team of an
  /// ordered kernel is a warp, and only a scan has one.
  uint32_t team = 1;
  /// Whether each thread of a team keeps its share of a constant loop in registers, from one pass
  /// to the next.
  bool keeps_rows = false;
  /// Whether different points may store to one element, on a GPU. An accrual is then atomic, and
  /// any other store may win.
  bool has_collisions = false;
  /// Whether several teams of a GPU share the loops of each point. If so, only an access in a loop
  /// may be in place.
  bool splits_loops = false;
  std::optional<Tiles> tiles;
  std::optional<BlockTiles> block_tiles;

  bool operator==(const Kernel&) const = default;
};

inline constexpr uint32_t warp_threads = 32;
inline constexpr uint32_t block_threads = 256;
/// The most bytes that a GPU's thread loads or stores in one instruction.
inline constexpr int64_t widest_gpu_access = 16;

/// The extents of a loop, or else of the axes, and an access's strides for them. It has none for a
/// loop that it is not in.
std::span<const Index> extents_in(const Kernel& kernel, std::optional<uint32_t> loop);
std::span<const Index> strides_in(const Access& access, std::optional<uint32_t> loop);

bool is_ordered(const Kernel& kernel);

/// For each step of the body, a bit for each axis along which its value varies.
std::vector<uint64_t> varying_axes(const Kernel& kernel);
/// The number of the input that a result of the formula is, perhaps after a cast.
std::optional<uint32_t> input_of(const Formula& formula, uint32_t result);

/// Runs the points whose index on the outermost axis lies in `[begin, end)`. Where vectors lie
/// along that axis, `begin` is a multiple of `range_alignment`, and so is `end` unless it is the
/// extent. With `Tiles`, the range is one of tasks, ordered by batch, block and panel.
using KernelFunction = void (*)(const Slot* slots, int64_t begin, int64_t end);
inline constexpr int64_t range_alignment = 64;

/// The kernel as readable text, which differs for kernels that differ.
std::string print_kernel(const Kernel& kernel);

/// A short name for profilers, such as `rows_Nx12_loop_192_maximum_exp_sum`.
std::string describe_kernel(const Kernel& kernel);

}  // namespace relight
