#include <cstdio>

#include <relight/relight.hpp>

int main() {
  try {
    relight::Module classifier = relight::Module::load("classifier.pt");

    float readings[4] = {1, 2, 3, 4};
    const relight::Value result = classifier(relight::Tensor::wrap(readings, {1, 4}));

    const relight::Tensor probabilities = result.as_tensor();
    const auto* p = probabilities.data<const float>();
    std::printf("%.3f %.3f %.3f\n", p[0], p[1], p[2]);
  } catch (const relight::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
