#include "runtime/tensor_text.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/complex.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Numbers = std::span<const double>;

/// How all the numbers of one vector or matrix are written.
struct Notation {
  explicit Notation(Numbers numbers) {
    std::vector<double> sizes;
    for (const double number : numbers) {
      if (std::isfinite(number)) sizes.push_back(std::abs(number));
    }
    const auto digits = [](double size) {
      return size == 0 ? 1 : static_cast<int>(std::floor(std::log10(size))) + 1;
    };
    const int fewest = sizes.empty() ? 1 : digits(std::ranges::min(sizes));
    const int most = sizes.empty() ? 1 : digits(std::ranges::max(sizes));
    const bool are_whole =
        std::ranges::all_of(sizes, [](double size) { return size == std::ceil(size); });

    if (are_whole && most <= 9) {
      pattern = "{:>{}g}";
      width = most + 1;
    } else if (are_whole || most - fewest > 4) {
      pattern = "{:>{}.4e}";
      width = !are_whole && std::max(std::abs(most), std::abs(fewest)) > 99 ? 12 : 11;
    } else if (most > 5 || most < 0) {
      scale = std::pow(10, most - 1);
    } else {
      width = std::max(most, 1) + 6;
    }
  }

  std::string text(double number) const {
    return fmt::format(fmt::runtime(pattern), number / scale, width);
  }
  std::string heading() const { return scale != 1 ? fmt::format("{} *\n", scale) : ""; }

  const char* pattern = "{:>{}.4f}";
  int width = 7;
  double scale = 1;
};

std::string vector_text(Numbers numbers) {
  const Notation notation(numbers);
  std::string text = notation.heading();
  for (const double number : numbers) text += notation.text(number) + "\n";
  return text;
}

/// The uneven margins are libtorch's.
std::string matrix_text(Numbers numbers, size_t columns, const std::string& margin) {
  constexpr size_t line_length = 80;
  const Notation notation(numbers);
  const size_t per_line = (line_length - margin.size()) / (notation.width + 1);
  const std::string later_margin = notation.scale != 1 ? margin + " " : margin;
  std::string text;
  for (size_t first = 0; first < columns; first += per_line) {
    const size_t last = std::min(first + per_line, columns);
    if (per_line < columns)
      text += fmt::format("{}Columns {} to {}{}", first > 0 ? "\n" : "", first + 1, last, margin);
    if (notation.scale != 1) text += notation.heading() + margin;
    for (size_t row = 0; row < numbers.size(); row += columns) {
      if (row > 0) text += later_margin;
      for (size_t column = first; column < last; ++column)
        text += notation.text(numbers[row + column]) + (column + 1 < last ? " " : "\n");
    }
  }
  return text;
}

std::string matrices_text(Numbers numbers, const Sizes& sizes) {
  const size_t columns = sizes.back();
  const size_t each = columns * sizes[sizes.size() - 2];
  std::string text;
  for (size_t start = 0; start < numbers.size(); start += each) {
    std::string position;
    for (size_t dim = sizes.size() - 2, rest = start / each; dim-- > 0; rest /= sizes[dim])
      position.insert(0, fmt::format("{},", rest % sizes[dim] + 1));
    text += fmt::format("{}({}.,.) = \n", start > 0 ? "\n" : "", position);
    text += matrix_text(numbers.subspan(start, each), columns, " ");
  }
  return text;
}

std::string elements_text(const Tensor& tensor) {
  if (tensor.numel() == 0) return "";
  const Tensor wide = Tensor::empty(DType::float64, tensor.sizes());
  const Tensor on_host = to_host(tensor);
  copy_elements(wide, is_complex(tensor.dtype()) ? real_part(on_host) : on_host);
  const Numbers numbers(wide.data<double>(), wide.numel());
  if (tensor.rank() == 0) return fmt::format("{}\n", numbers.front());
  if (tensor.rank() == 1) return vector_text(numbers);
  return tensor.rank() == 2 ? matrix_text(numbers, tensor.sizes().back(), "")
                            : matrices_text(numbers, tensor.sizes());
}

}  // namespace

std::string tensor_text(const Tensor& tensor) {
  return fmt::format("{}[ {}{}Type{{{}}} ]", elements_text(tensor),
                     tensor.stream() != nullptr ? "CUDA" : "CPU", scalar_type_name(tensor.dtype()),
                     fmt::join(tensor.sizes(), ","));
}

}  // namespace relight
