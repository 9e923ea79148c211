// A control loop that swings a pendulum up and holds it there, without allocating in any tick.
// Takes the path of models/swing_up.pt.

#include <cmath>
#include <cstdio>

#include <relight/relight.hpp>

namespace {

/// The angle is from upright.
struct Pendulum {
  void step(float torque, float seconds) {
    speed += seconds * (9.81F * std::sin(angle) + torque);
    angle = std::remainder(angle + seconds * speed, 2 * static_cast<float>(M_PI));
  }

  float angle = 3;
  float speed = 0;
};

bool swing_up(const char* path) {
  relight::Options options;
  options.threads = 1;
  options.copy_weights = true;
  relight::Module policy = relight::Module::load(path, options);

  // The tensors are views of the controller's own memory.
  float observed[2] = {};
  float torque = 0;
  const auto observation = relight::Tensor::wrap(observed, {1, 2});
  const auto action = relight::Tensor::wrap(&torque, {1, 1});

  policy.warm_up("forward", {observation});
  policy.allow_compilation(false);

  Pendulum pendulum;
  for (int tick = 0; tick < 10000; ++tick) {
    observed[0] = pendulum.angle;
    observed[1] = pendulum.speed;
    policy.call_into("forward", {observation}, {action});
    pendulum.step(torque, 0.001F);
  }

  const auto interpreted = static_cast<int>(policy.statistics()["interpreted_calls"].as_int());
  std::printf("after 10 s the angle is %.4f; %d ticks were interpreted\n", pendulum.angle,
              interpreted);
  return std::abs(pendulum.angle) < 0.01F && interpreted == 0;
}

}  // namespace

int main(int count, char** words) {
  try {
    return swing_up(count > 1 ? words[1] : "models/swing_up.pt") ? 0 : 1;
  } catch (const relight::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
