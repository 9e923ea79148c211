// Molecular dynamics of 27 atoms. The model gives only an energy, and relight gives its gradient.
// Takes the path of cluster.py.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include <relight/relight.hpp>

namespace {

constexpr int side = 3;
constexpr int atoms = side * side * side;
using Coordinates = std::array<double, size_t{3} * atoms>;

Coordinates cube() {
  Coordinates positions{};
  for (int atom = 0; atom < atoms; ++atom) {
    for (int axis = 0, rest = atom; axis < 3; ++axis, rest /= side)
      positions[3 * atom + axis] = 1.1 * (rest % side) + 0.05 * std::sin(3 * atom + axis);
  }
  return positions;
}

bool conserves_energy(const char* path) {
  constexpr int steps = 10000;
  constexpr double tick = 0.001;
  relight::Module potential = relight::Module::load(path);

  Coordinates positions = cube();
  Coordinates speeds{};
  const auto argument = relight::Tensor::wrap(positions.data(), {atoms, 3}).requires_grad();

  double first_total = 0;
  double drift = 0;
  double most_motion = 0;
  for (int step = 0; step < steps; ++step) {
    const auto [energy, gradients] = potential.call_with_gradients("forward", {argument});
    const double* slopes = gradients[0].as_tensor().data<const double>();

    // The leapfrog method keeps the speeds half a tick behind the positions.
    double motion = 0;
    for (size_t index = 0; index < positions.size(); ++index) {
      const double speed_now = step == 0 ? 0 : speeds[index] - 0.5 * tick * slopes[index];
      motion += 0.5 * speed_now * speed_now;
      speeds[index] = speed_now - 0.5 * tick * slopes[index];
      positions[index] += tick * speeds[index];
    }
    const double total = *energy.as_tensor().data<const double>() + motion;
    if (step == 0) first_total = total;
    drift = std::max(drift, std::abs(total - first_total));
    most_motion = std::max(most_motion, motion);
  }
  std::printf("In %d steps, up to %.1f of the energy became motion, and the total moved by %.4f.\n",
              steps, most_motion, drift);
  return drift < 1e-3 * most_motion;
}

}  // namespace

int main(int count, char** words) {
  try {
    return conserves_energy(count > 1 ? words[1] : "cluster.py") ? 0 : 1;
  } catch (const relight::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
