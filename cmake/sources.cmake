# Sets `variable` to every C++ source under the given folders of the current directory.
function(relight_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Parses the standard library, Boost, fmt and any further headers once for all of a target's files,
# which halves a clean build. Name only headers that most of those files include anyway.
function(relight_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
    <optional> <ranges> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    <boost/container/small_vector.hpp> <fmt/format.h> <fmt/ranges.h> ${ARGN})
  # With a timestamp in it, ccache would never see the same header twice.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()
