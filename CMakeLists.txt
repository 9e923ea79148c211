cmake_minimum_required(VERSION 3.25)
project(relight VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Runs TorchScript models without libtorch or Python")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(RELIGHT_WITH_LLVM "Compile kernels, rather than only load packs of them" ON)
option(RELIGHT_BUILD_TESTS "Build the tests and the benchmarks" ON)
option(RELIGHT_BUILD_FUZZERS "Build the libFuzzer targets" OFF)

# Both tiers must round alike, so the compiler may not fuse a product into a sum.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror
                    -ffp-contract=off -fno-math-errno)

# Clang 19 blames the caller for a deprecated function inside libstdc++ 12's stable_sort.
add_compile_options(-Wno-deprecated-declarations)

# A pack needs the optimizer to act alike on every machine.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char)
endif()

include(cmake/linux.cmake)
include(cmake/dependencies.cmake)
include(cmake/sources.cmake)

add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(interpreter)
add_subdirectory(api)

# pip builds the library and the Python package, and nothing else.
if(SKBUILD)
  add_subdirectory(python)
  return()
endif()

add_subdirectory(tools/cli)
relight_command(relight_command relight)
include(GNUInstallDirs)
add_subdirectory(libtorch)
include(cmake/packages.cmake)

if(RELIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
