// Tells which readings decide a classifier's answer. Takes the path of the tutorial's
// classifier.pt.

#include <iostream>

#include <torch/script.h>
#include <torch/torch.h>

int main(int count, char** words) {
  try {
    torch::jit::Module classifier = torch::jit::load(count > 1 ? words[1] : "classifier.pt");
    classifier.eval();

    const torch::Tensor readings = torch::tensor({{1., 2., 3., 4.}}, torch::requires_grad());
    const torch::Tensor probabilities = classifier.forward({readings}).toTensor();
    probabilities.max().log().backward();

    const torch::Tensor shares = (readings.grad() * readings.detach()).abs();
    std::cout << "class " << probabilities.argmax().item<int64_t>() << ", because of\n"
              << shares / shares.sum() << "\n";
  } catch (const c10::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
