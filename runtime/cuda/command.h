// The work that a queue takes, as plain data, so that it can be recorded and repeated.
#pragma once

#include <cstdint>
#include <variant>

#include "runtime/cuda/code.h"
#include "runtime/dtype.h"
#include "runtime/support/small_vector.h"

namespace relight::cuda {

/// The bits of an address on a GPU.
using Address = int64_t;
inline Address address_of(const std::byte* pointer) { return reinterpret_cast<intptr_t>(pointer); }

struct KernelLaunch {
  const Function* function;
  unsigned blocks_x = 1;
  unsigned blocks_y = 1;
  unsigned threads;
  /// The bits of each parameter.
  SmallVector<int64_t, 16> arguments;
};

/// A launch in the form that the driver takes. It points into the launch.
class LaunchParameters {
 public:
  explicit LaunchParameters(KernelLaunch& launch)
      : node{.function = launch.function->handle,
             .grid = {launch.blocks_x, launch.blocks_y, 1},
             .block = {launch.threads, 1, 1}} {
    for (int64_t& argument : launch.arguments) pointers_.push_back(&argument);
    node.parameters = pointers_.data();
  }
  LaunchParameters(const LaunchParameters&) = delete;
  LaunchParameters& operator=(const LaunchParameters&) = delete;

  KernelNode node;

 private:
  SmallVector<void*, 64> pointers_;
};

/// `result = beta * result + alpha * (left @ right)` for each of a batch of float matrices.
struct Gemm {
  struct Operand {
    Address data;
    /// Whether its columns are contiguous, and not its rows.
    bool is_transposed;
    /// The elements from one contiguous row or column to the next, and from one matrix to the next.
    int leading_stride;
    int64_t batch_stride;
  };

  DType dtype;
  int batches;
  int rows;
  int columns;
  int depth;
  Operand left;
  Operand right;
  /// The result, which is contiguous.
  Address result;
  double alpha;
  double beta;
};

using Command = std::variant<KernelLaunch, Gemm>;

/// Calls `visit(Address&)` for each address in the command.
template <class Visit>
void for_each_address(Command& command, const Visit& visit) {
  if (auto* gemm = std::get_if<Gemm>(&command)) {
    for (Address* address : {&gemm->left.data, &gemm->right.data, &gemm->result}) visit(*address);
    return;
  }
  auto& launch = std::get<KernelLaunch>(command);
  for (size_t index = 0; index < launch.arguments.size(); ++index) {
    if (launch.function->is_address[index]) visit(launch.arguments[index]);
  }
}

}  // namespace relight::cuda
