#include "compiler/passes/rewrites/source_text.h"

namespace relight {

std::string repeated(std::string_view text, int64_t count) {
  std::string all;
  for (int64_t copy = 0; copy < count; ++copy) all += text;
  return all;
}

std::string lying_along(std::string_view vector, int64_t dim, int64_t rank) {
  return fmt::format("({}){}", vector, repeated(".unsqueeze(-1)", rank - 1 - dim));
}

std::string picked_along(std::string_view tensor, int64_t rank,
                         const std::map<int64_t, std::string>& indices) {
  if (indices.empty()) return fmt::format("ops.relight.compact({})", tensor);
  std::string source(tensor);
  std::string arguments;
  for (const auto& [dim, index] : indices) {
    source += fmt::format(".unsqueeze(-1).transpose({}, -1)", dim);
    arguments += ", " + lying_along(index, dim, rank);
  }
  return fmt::format("ops.relight.pick({}{})", source, arguments);
}

Rewrite written_rewrite(std::string pattern, std::function<bool(const Match&)> condition,
                        std::function<std::string(const Match&)> write_replacement) {
  return {.pattern = std::move(pattern),
          .condition = std::move(condition),
          .write_replacement = std::move(write_replacement)};
}

}  // namespace relight
