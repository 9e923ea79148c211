// Takes the path of hosted.pt.

#include <cmath>

#include "tests/libtorch/show.h"

std::string text_of(const torch::Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  const torch::Tensor plain = tensor.detach().cpu();
  const torch::Tensor numbers =
      (plain.is_complex() ? torch::view_as_real(plain.resolve_conj()) : plain)
          .to(torch::kDouble)
          .contiguous();
  std::string text = c10::str(tensor.scalar_type(), tensor.sizes());
  double weighted = 0;
  double total = 0;
  for (int64_t index = 0; index < numbers.numel(); ++index) {
    const double number = numbers.const_data_ptr<double>()[index];
    if (numbers.numel() <= 6) text += c10::str(" ", number);
    weighted += number * static_cast<double>(1 + index % 7);
    total += std::abs(number);
  }
  return numbers.numel() <= 6 ? text : c10::str(text, " sums ", weighted, " ", total);
}

int main(int count, char** words) {
  if (count != 2) return 2;
  std::cout << std::unitbuf;
  show_tensors();
  show_values();
  show_modules(words[1]);
  show_gradients(words[1]);
  show_operators();
}
