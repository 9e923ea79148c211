# Sets `variable` to every C++ source under the given folders of the current directory.
function(relight_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Takes from the list either the sources that need LLVM, which `pattern` matches, or their
# counterparts for the small build.
function(relight_choose_sources variable pattern)
  if(RELIGHT_WITH_LLVM)
    set(pattern "_without_llvm[.]cpp$")
  endif()
  list(FILTER ${variable} EXCLUDE REGEX ${pattern})
  set(${variable} ${${variable}} PARENT_SCOPE)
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

# Sets `variable` to a file that runs the program on this machine. In a build for another machine,
# that is a script of the program's name in `emulated/`.
function(relight_command variable target)
  set(command $<TARGET_FILE:${target}>)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    set(script ${PROJECT_BINARY_DIR}/emulated/$<TARGET_FILE_NAME:${target}>)
    file(GENERATE OUTPUT ${script} CONTENT "#!/bin/sh\nexec '${emulator}' -0 \"$0\" '${command}' \"$@\"\n"
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(command ${script})
  endif()
  set(${variable} ${command} PARENT_SCOPE)
endfunction()
