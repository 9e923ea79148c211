#include "tests/libtorch/show.h"

namespace {

using torch::autograd::grad;

torch::Tensor variable() { return torch::tensor({{0.5, -1., 2.}}, torch::requires_grad()); }

void show_modes() {
  const torch::Tensor x = variable();
  const auto is_recorded = [&] { return (x * 2).requires_grad(); };
  SHOW(c10::str(is_recorded(), torch::GradMode::is_enabled(), x.is_leaf(), (x * 2).is_leaf(),
                x.data().requires_grad()));
  {
    const torch::NoGradGuard outer;
    SHOW(is_recorded());
    const torch::AutoGradMode inner(true);
    SHOW(is_recorded());
  }
  {
    const c10::InferenceMode inference;
    SHOW(is_recorded());
  }
  torch::autograd::GradMode::set_enabled(false);
  std::thread([&] { SHOW(is_recorded()); }).join();
  torch::autograd::GradMode::set_enabled(true);
}

void show_arithmetic() {
  const torch::Tensor x = variable();
  SHOW(x.grad());
  const torch::Tensor inner = x.sin() * x;
  inner.retain_grad();
  inner.pow(2).sum().backward({}, true);
  SHOW(std::vector{x.grad(), inner.grad()});
  torch::autograd::backward({inner}, {torch::ones({1, 3})});
  SHOW(x.grad());
  SHOW(inner.sum().backward());
  x.mutable_grad().zero_();
  SHOW(x.grad());
  x.mutable_grad() = torch::Tensor();
  SHOW(x.grad());
  SHOW(x.add_(1));
  SHOW((x * 2).backward());

  const torch::Tensor slope = grad({x.pow(3).sum()}, {x}, {}, true, true)[0];
  SHOW(std::vector{slope, grad({slope.sum()}, {x})[0]});
  SHOW(grad({x.sum()}, {x, variable()}, {}, {}, false, true));
  SHOW(grad({x.sum()}, {variable()}));

  torch::Tensor filled = torch::zeros({2, 3});
  const torch::Tensor earlier_view = filled[1];
  filled[1] = x[0].exp();
  filled.index_put_({1, 0}, 5);
  SHOW(grad({earlier_view.sum()}, {x}));
  torch::Tensor needed = x.exp();
  needed += 1;
  SHOW(needed.sum().backward());
  SHOW(x.detach().requires_grad_().requires_grad_(false).requires_grad());
}

void show_module_calls(torch::jit::Module module) {
  module.eval();
  const torch::Tensor x = variable();
  const torch::Tensor y = module.forward({x.tanh()}).toTensor();
  for (int64_t column = 0; column < 2; ++column)
    SHOW(grad({y.slice(1, column, column + 1)}, {x}, {torch::ones({1, 1})}, true));
  const torch::Tensor again =
      module.forward({torch::cat({y, x.select(1, 0).unsqueeze(0)}, 1)}).toTensor();
  again.square().sum().backward();
  SHOW(x.grad());
  SHOW(again.sum().backward());

  // A simulation's steps, some of which need no forces.
  std::array<float, 3> positions = {1, 2, 3};
  for (int step = 0; step < 7; ++step) {
    const torch::Tensor at = torch::from_blob(positions.data(), {1, 3}, torch::requires_grad());
    const torch::Tensor energy = module.run_method("energy", at, at * step).toTensor();
    if (step != 3) (energy * (step + 1)).backward();
    SHOW(std::vector{energy, at.grad()});
    positions[step % 3] -= 0.25;
  }
  SHOW(grad({module.run_method("energy", x, x).toTensor()}, {x}));

  const c10::Dict<std::string, torch::Tensor> table;
  table.insert("x", x * 3);
  const auto found = module.run_method("forces", table).toGenericDict();
  SHOW(found.at("forces").toTensor());
  SHOW(grad({found.at("energy").toTensor() + found.at("forces").toTensor().sum() +
             found.at("fixed").toTensor()},
            {x}));

  const torch::Tensor scaled = module.run_method("scale_by_count", x).toTensor();
  module.run_method("step");
  SHOW(std::make_tuple(grad({scaled.sum()}, {x}), module.attr("count").toInt()));
  const torch::NoGradGuard no_grad;
  SHOW(module.attr("body").toModule().forward({x}).toTensor().requires_grad());
}

}  // namespace

void show_gradients(const std::string& path) {
  show_modes();
  show_arithmetic();
  show_module_calls(torch::jit::load(path));
}
