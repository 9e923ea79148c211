#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/factories.h"
#include "runtime/ops/fourier/families.h"

namespace relight {
namespace {

struct Setting {
  std::string_view name;
  std::string_view default_value;
};

/// `formula` is over `x`, which goes from -1 to 1 across the window, and over the settings. Each
/// overload takes one more of those than the last.
void define_window(Registry& registry, std::string_view name, std::string_view formula,
                   std::initializer_list<Setting> settings = {}) {
  const auto add = [&](std::string_view overload, std::string_view arguments,
                       std::string_view defaults) {
    registry.add(composite(factory_schema(fmt::format("aten::{}_window{}(int window_length{}", name,
                                                      overload, arguments)),
                           fmt::format(R"(
        {}
        x = ops.relight.window_positions(window_length, periodic)
        window = ops.relight.convert({}, torch.float32 if dtype is None else dtype)
        if not window.is_floating_point():
            raise RuntimeError("a window's dtype must be floating")
        return window
    )",
                                       defaults, formula)));
  };
  const auto defaults_from = [&](const Setting* first) {
    std::string statements;
    for (const Setting& setting : std::span(first, settings.end())) {
      statements += fmt::format("{} = {}; ", setting.name, setting.default_value);
    }
    return statements + "pi = 3.141592653589793";
  };

  add("", "", "periodic = True; " + defaults_from(settings.begin()));
  std::string overload = ".periodic";
  std::string arguments = ", bool periodic";
  add(overload, arguments, defaults_from(settings.begin()));
  for (const Setting& setting : settings) {
    overload = name == "kaiser" ? ".beta" : fmt::format("{}_{}", overload, setting.name);
    arguments += fmt::format(", float {}", setting.name);
    add(overload, arguments, defaults_from(&setting + 1));
  }
}

}  // namespace

void define_window_functions(Registry& registry) {
  registry.add(composite("relight::window_positions(int length, bool periodic) -> Tensor", R"(
      if length < 0:
          raise RuntimeError("a window's length must not be negative")
      if length <= 1:
          return torch.zeros([length], dtype=torch.float64)
      return torch.arange(length, dtype=torch.float64) * 2 / (length if periodic else length - 1) - 1
  )"));
  define_window(registry, "bartlett", "1 - x.abs()");
  define_window(registry, "hann", "0.5 + 0.5 * torch.cos(pi * x)");
  define_window(registry, "blackman",
                "0.42 + 0.5 * torch.cos(pi * x) + 0.08 * torch.cos(2 * pi * x)");
  define_window(registry, "hamming",
                "x + 1 if window_length == 1 else alpha + beta * torch.cos(pi * x)",
                {{"alpha", "0.54"}, {"beta", "0.46"}});
  define_window(registry, "kaiser",
                "torch.i0(beta * torch.sqrt(1 - x * x)) / torch.i0(x.new_full([], beta))",
                {{"beta", "12."}});
}

}  // namespace relight
