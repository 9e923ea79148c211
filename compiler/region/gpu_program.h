// All that one module of a GPU's code holds. It names no tensor and holds no address, and so serves
// as the key under which compiled code is shared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/region/region.h"

namespace relight {

/// Kernels that one block runs in turn, with a barrier behind each. The first parameter has a bit
/// for each of them that is to run, and their slots follow.
struct Sequence {
  static constexpr uint32_t threads = 512;
  /// The bits must fit a positive int64.
  static constexpr size_t most_stages = 63;

  std::vector<Kernel> stages;
};

/// A region that one block runs. Every thread takes the same path and computes all the numbers, and
/// they share the points of its kernels. It has neither errands nor calls.
///
/// The first parameter is the address of its *report*. That gets the exit, and then each variable
/// of `reported`. The other parameters are the first values of `parameters`, and other variables
/// start as 0.
struct BlockLoop {
  static constexpr uint32_t threads = 256;

  Region region;
  Region::Variables parameters;
  /// One for each of `parameters`.
  std::vector<bool> is_address;
  /// Without these, it writes no report.
  std::optional<Region::Variables> reported;
};

/// `softmax(scale * q @ k.t()) @ v` on tensor cores, with no score in memory.
///
/// A block takes `rows` queries of one head. The parameters are the addresses of the queries, the
/// keys, the values and the contiguous result; the strides of batches, heads and rows for each of
/// the first three; the numbers of heads, queries and keys; and the scale as a float64.
struct FlashAttention {
  static constexpr uint32_t threads = 128;
  static constexpr int64_t rows = 64;
  static constexpr size_t parameters = 17;

  DType dtype;
  /// The elements of a row, which are dense and a multiple of 16.
  int64_t width;
  bool is_causal;
};

/// The words of a Mersenne Twister. Each block goes on from a window of the words before its own.
///
/// The parameters are the addresses of the windows and of the words, both int32, the number of
/// words for each block, and that of all words.
struct Twister {
  static constexpr uint32_t threads = 256;
};

/// Its functions come in the order of these members.
struct GpuProgram {
  std::vector<Kernel> kernels;
  std::vector<Sequence> sequences;
  std::vector<BlockLoop> loops;
  std::optional<FlashAttention> attention;
  std::optional<Twister> twister;
};

/// A function that every driver can launch has at most so many parameters.
inline constexpr size_t usual_gpu_parameters = 4096 / sizeof(Slot);

/// The program as readable text, which differs for programs that differ.
std::string print_program(const GpuProgram& program);

}  // namespace relight
