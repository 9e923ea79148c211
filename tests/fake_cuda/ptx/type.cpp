#include "tests/fake_cuda/ptx/type.h"

namespace fake_cuda {

std::optional<Type> Type::named(std::string_view name) {
  using enum Kind;
  static constexpr struct {
    std::string_view name;
    Type type;
  } types[] = {
      {"b8", {untyped, 8}},
      {"b16", {untyped, 16}},
      {"b32", {untyped, 32}},
      {"b64", {untyped, 64}},
      {"u8", {unsigned_integer, 8}},
      {"u16", {unsigned_integer, 16}},
      {"u32", {unsigned_integer, 32}},
      {"u64", {unsigned_integer, 64}},
      {"s8", {signed_integer, 8}},
      {"s16", {signed_integer, 16}},
      {"s32", {signed_integer, 32}},
      {"s64", {signed_integer, 64}},
      {"f16", {ieee_float, 16}},
      {"f16x2", {ieee_float, 16, true}},
      {"bf16", {brain_float, 16}},
      {"bf16x2", {brain_float, 16, true}},
      {"f32", {ieee_float, 32}},
      {"f64", {ieee_float, 64}},
      {"pred", {predicate, 1}},
  };
  for (const auto& entry : types) {
    if (entry.name == name) return entry.type;
  }
  return std::nullopt;
}

}  // namespace fake_cuda
