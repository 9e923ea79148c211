#include "compiler/target/named_targets.h"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/ranges.h>

#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

Target sse2() {
  Target target = Target::avx2(1);
  target.processor = "x86-64";
  target.vector_bytes = 16;
  target.has_fused_multiply_add = false;
  target.byte_products = ByteProducts::none;
  return target;
}

Target with(Target target, std::string features, ByteProducts byte_products) {
  target.features = std::move(features);
  target.byte_products = byte_products;
  return target;
}

}  // namespace

std::optional<std::string_view> NamedTarget::missing_feature() const {
  const std::vector<std::string_view> present = os::processor_features();
  for (const std::string_view feature : features) {
    if (std::ranges::count(present, feature) == 0) return feature;
  }
  return std::nullopt;
}

std::span<const NamedTarget> named_targets() {
  static const std::array<NamedTarget, 7> all = {{
      {"x86-64", {"x86-64"}, sse2()},
      {"x86-64-v3", {"x86-64", "x86-64-v3"}, Target::avx2(1)},
      {"x86-64-v3-vnni",
       {"x86-64", "x86-64-v3", "avxvnni"},
       with(Target::avx2(1), "+avxvnni", ByteProducts::exact)},
      {"x86-64-v4", {"x86-64", "x86-64-v4"}, with(Target::avx512(1), "", ByteProducts::saturating)},
      {"x86-64-v4-vnni", {"x86-64", "x86-64-v4", "avx512vnni"}, Target::avx512(1)},
      {"aarch64", {"aarch64"}, Target::neon(1)},
      {"aarch64-dotprod", {"aarch64", "dotprod"}, Target::neon_with_dot_products(1)},
  }};
  return all;
}

const NamedTarget& find_target(std::string_view name) {
  for (const NamedTarget& each : named_targets() | std::views::reverse) {
    if (name == "host" ? !each.missing_feature() : name == each.name) return each;
  }
  fail("there is no target '{}'; there are host, {}", name,
       fmt::join(named_targets() | std::views::transform(&NamedTarget::name), ", "));
}

}  // namespace relight
