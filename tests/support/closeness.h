#pragma once

// Results against those that PyTorch gave. A `slack` is for results that are rounded coarsely.

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/complex.h"
#include "runtime/containers.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {

inline void expect_close(const Tensor& got, const Tensor& want, double slack = 0) {
  ASSERT_EQ(got.dtype(), want.dtype());
  ASSERT_EQ(sizes_text(got.sizes()), sizes_text(want.sizes()));
  if (is_complex(want.dtype())) return expect_close(as_pairs(got), as_pairs(want), slack);
  const Tensor got_elements = converted(contiguous(got), DType::float64);
  const Tensor want_elements = converted(contiguous(want), DType::float64);
  for (int64_t index = 0; index < want.numel(); ++index) {
    const double expected = want_elements.data<double>()[index];
    ASSERT_NEAR(got_elements.data<double>()[index], expected,
                slack + 1e-5 + 1e-4 * std::abs(expected));
  }
}

inline void expect_close(const Value& got, const Value& want, double slack = 0);

inline void expect_close(const std::vector<Value>& got, const std::vector<Value>& want,
                         double slack = 0) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t index = 0; index < want.size(); ++index) {
    SCOPED_TRACE(index);
    expect_close(got[index], want[index], slack);
  }
}

inline void expect_close(const Dict& got, const Dict& want, double slack) {
  ASSERT_EQ(got.entries().size(), want.entries().size());
  for (size_t index = 0; index < want.entries().size(); ++index) {
    const auto& [key, value] = want.entries()[index];
    expect_close(got.entries()[index].first, key);
    // The wording of an error is relight's own.
    if (to_text(key) != "error") expect_close(got.entries()[index].second, value, slack);
  }
}

inline void expect_close(const Value& got, const Value& want, double slack) {
  ASSERT_EQ(got.tag(), want.tag()) << to_text(got);
  switch (want.tag()) {
    case Value::Tag::tensor:
      return expect_close(got.as_tensor(), want.as_tensor(), slack);
    case Value::Tag::tuple:
      return expect_close(got.as_tuple(), want.as_tuple(), slack);
    case Value::Tag::list:
      return expect_close(got.as_list().items, want.as_list().items, slack);
    case Value::Tag::dict:
      return expect_close(got.as_dict(), want.as_dict(), slack);
    default:
      EXPECT_EQ(to_text(got), to_text(want));
  }
}

}  // namespace relight
