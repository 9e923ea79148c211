#pragma once

// Builds kernels with loops, over arrays that a test can read and write as numbers.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/formula/expr.h"
#include "tests/codegen/fenced_buffer.h"
#include "tests/support/device.h"

namespace relight {

/// Of float32, float64, int32, int64 or bool.
class Array {
 public:
  /// Holds garbage.
  Array(DType dtype, int64_t count) : dtype_(dtype), buffer_(dtype, count) {}
  Array(DType dtype, int64_t count, const std::function<double(int64_t)>& element);
  /// Numbers from -2 to 2, which differ between seeds.
  static Array random(int64_t count, uint64_t seed, DType dtype = DType::float32);

  DType dtype() const { return dtype_; }
  void* data() const { return buffer_.at(0); }
  const FencedBuffer& buffer() const { return buffer_; }
  double operator[](int64_t index) const;
  void set(int64_t index, double value) const;

 private:
  DType dtype_;
  FencedBuffer buffer_;
};

/// The choices that do not change what a kernel computes.
struct Style {
  bool vectorizes_loops = false;
  bool extents_in_slots = false;
  uint32_t lanes = 0;
  uint32_t team = 1;
  bool splits_loops = false;

  /// Those that the device can run.
  static std::vector<Style> all(Device device = tested_device);
  std::string name() const;
};

class Draft {
 public:
  using Numbers = std::vector<int64_t>;

  struct Place {
    Numbers strides;
    std::optional<uint32_t> loop;
    Numbers loop_strides;
  };

  Draft(Style style, const Numbers& axes);

  uint32_t loop(const Numbers& extents);
  Expr read(const Array& array, const Place& place, std::optional<Expr> lookup = {});
  /// In place, if the array has been read.
  void write(const Array& array, const Place& place, Expr value);

  Expr reduce(uint32_t loop, Expr term, Primitive combine, double initial);
  Expr sum(uint32_t loop, Expr term) { return reduce(loop, term, Primitive::add, 0); }
  Expr dot(uint32_t loop, Expr term, Expr factor);

  Kernel kernel() const;
  const std::vector<Slot>& slots() const { return slots_; }
  /// On the tested device; on the CPU, in as many ranges as the kernel allows.
  void run() const;

 private:
  std::vector<Index> extents(const Numbers& numbers);
  Access access(const Array& array, const Place& place);
  /// Its position among the results that are not stored.
  uint32_t add_result(Expr value);

  Style style_;
  int64_t outer_extent_;
  std::vector<Slot> slots_;
  std::vector<const FencedBuffer*> buffers_;
  Kernel kernel_;
  FormulaBuilder builder_;
  std::vector<Expr> stored_;
  std::vector<Expr> other_results_;
};

/// Scales looked-up rows by the exponential of a dot product, in place: a little of everything.
Kernel sample_loop_kernel(Style style = {});

}  // namespace relight
