#pragma once

// Helps a rewrite to write its replacement as TorchScript.

#include <map>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/passes/rewrites/rewriter.h"

namespace relight {

/// `relight::pick` takes at most this many indices.
inline constexpr size_t most_picked_dims = 4;

std::string repeated(std::string_view text, int64_t count);

/// A vector's expression, as one that lies along `dim` in a tensor of this rank.
std::string lying_along(std::string_view vector, int64_t dim, int64_t rank);

/// The expression for a copy of `tensor` in which some dimensions are picked from, each by its own
/// vector of indices.
std::string picked_along(std::string_view tensor, int64_t rank,
                         const std::map<int64_t, std::string>& indices);

/// A dtype as TorchScript passes it.
inline int dtype_code(DType dtype) { return static_cast<int>(dtype); }

/// A rewrite whose replacement is written for each match.
Rewrite written_rewrite(std::string pattern, std::function<bool(const Match&)> condition,
                        std::function<std::string(const Match&)> write_replacement);

}  // namespace relight
