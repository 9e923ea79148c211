#pragma once

#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "tests/codegen/kernels.h"

namespace relight {

/// Their bits, of which only the element's width counts.
std::vector<uint64_t> special_values(DType dtype);

/// With `special`, the first two inputs start with every pair of their dtypes' special values.
enum class Fill : uint8_t { random, special };

/// Enough elements for all those pairs, and for as many random ones.
inline constexpr int64_t special_extent = 5003;

/// Whether the kernel, run on all points or by the CPU on `[begin, end)`, leaves every byte of its
/// outputs as the interpreter's evaluator would, except that all NaNs are equal. Each buffer ends
/// at a page that cannot be touched.
testing::AssertionResult matches_evaluator(const PlainNest& nest, Fill fill = Fill::random,
                                           int64_t begin = 0, int64_t end = -1);

}  // namespace relight
