#include "tests/fake_cuda/cublas/gemm.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/fake_cuda/small_float.h"

namespace fake_cuda {
namespace {

int64_t size_of(DataType type) {
  if (type == DataType::f64) return 8;
  return type == DataType::f32 ? 4 : 2;
}

SmallFloat small_format(DataType type) { return type == DataType::f16 ? float16 : bfloat16; }

template <class T>
T read_as(const void* pointer) {
  T value;
  std::memcpy(&value, pointer, sizeof value);
  return value;
}

void write_element(DataType type, void* pointer, double value) {
  const auto write = [pointer](auto element) { std::memcpy(pointer, &element, sizeof element); };
  if (type == DataType::f64) return write(value);
  if (type == DataType::f32) return write(static_cast<float>(value));
  write(small_format(type).narrow(value));
}

/// One matrix of a batch, checked against the bounds of its allocation.
class Matrix {
 public:
  Matrix(const Matrices& all, int64_t index, DeviceMemory& memory)
      : type_(all.type),
        row_stride_(size_of(type_) * (all.is_transposed ? all.leading_dimension : 1)),
        column_stride_(size_of(type_) * (all.is_transposed ? 1 : all.leading_dimension)) {
    const Address size = size_of(type_);
    const Address start = all.address + size * index * all.batch_stride;
    require(start % size == 0, Status::misaligned_address, "{} is misaligned", all.name);
    const Address span = (all.run_count() - 1) * all.leading_dimension + all.run_length();
    bytes_ = memory.bytes(start, span * size, all.name);
  }

  double read(int64_t row, int64_t column) const { return read_element(type_, at(row, column)); }
  void write(int64_t row, int64_t column, double value) const {
    write_element(type_, at(row, column), value);
  }

 private:
  std::byte* at(int64_t row, int64_t column) const {
    return bytes_ + row * row_stride_ + column * column_stride_;
  }

  DataType type_;
  int64_t row_stride_;
  int64_t column_stride_;
  std::byte* bytes_ = nullptr;
};

/// Gives each row and column, and their place in a dense column-major matrix.
template <class Function>
void for_each_element(const Matrices& all, Function function) {
  for (int64_t column = 0; column < all.columns; ++column) {
    for (int64_t row = 0; row < all.rows; ++row) function(row, column, column * all.rows + row);
  }
}

std::vector<double> unpack(const Matrices& all, int64_t index, DeviceMemory& memory) {
  const Matrix matrix(all, index, memory);
  std::vector<double> values(all.rows * all.columns);
  for_each_element(all, [&](int64_t row, int64_t column, int64_t dense) {
    values[dense] = matrix.read(row, column);
  });
  return values;
}

std::vector<double> multiply(const Gemm& gemm, int64_t index, DeviceMemory& memory) {
  const int64_t rows = gemm.c.rows;
  const int64_t depth = gemm.a.columns;
  std::vector<double> product(rows * gemm.c.columns);
  if (depth == 0 || gemm.alpha == 0) return product;

  const std::vector<double> a = unpack(gemm.a, index, memory);
  const std::vector<double> b = unpack(gemm.b, index, memory);
  for (int64_t column = 0; column < gemm.c.columns; ++column) {
    double* sums = &product[column * rows];
    for (int64_t step = 0; step < depth; ++step) {
      const double* terms = &a[step * rows];
      const double factor = b[column * depth + step];
      for (int64_t row = 0; row < rows; ++row) sums[row] += terms[row] * factor;
    }
  }
  return product;
}

}  // namespace

double read_element(DataType type, const void* pointer) {
  if (type == DataType::f64) return read_as<double>(pointer);
  if (type == DataType::f32) return read_as<float>(pointer);
  return small_format(type).widen(read_as<uint16_t>(pointer));
}

void Gemm::check() const {
  require(std::min({c.rows, c.columns, a.columns, batch_count}) >= 0, Status::invalid_value,
          "a size is negative");
  for (const Matrices& each : {a, b, c}) {
    const int64_t least = std::max<int64_t>(each.run_length(), 1);
    require(each.leading_dimension >= least, Status::invalid_value,
            "the leading dimension of {} is {}, and must be at least {}", each.name,
            each.leading_dimension, least);
  }
  if (c.rows == 0 || c.columns == 0) return;
  for (int64_t index = 1; index < batch_count; ++index) {
    // Two matrices share an element if their distance is one between two elements of a matrix.
    const auto [columns, rows] = std::div(std::abs(index * c.batch_stride), c.leading_dimension);
    const bool overlaps = (columns < c.columns && rows < c.rows) ||
                          (columns + 1 < c.columns && c.leading_dimension - rows < c.rows);
    require(!overlaps, Status::invalid_value, "the results 0 and {} of the batch overlap", index);
  }
}

void Gemm::run(DeviceMemory& memory) const {
  if (c.rows == 0 || c.columns == 0) return;
  for (int64_t index = 0; index < batch_count; ++index) {
    const Matrix result(c, index, memory);
    // With a beta of 0, C need not hold numbers.
    const std::vector<double> old =
        beta == 0 ? std::vector<double>(c.rows * c.columns) : unpack(c, index, memory);
    // A GPU writes while it still reads, so an operand that overlaps the result must show.
    for_each_element(c,
                     [&](int64_t row, int64_t column, int64_t) { result.write(row, column, NAN); });
    const std::vector<double> product = multiply(*this, index, memory);
    for_each_element(c, [&](int64_t row, int64_t column, int64_t dense) {
      result.write(row, column, alpha * product[dense] + beta * old[dense]);
    });
  }
}

}  // namespace fake_cuda
