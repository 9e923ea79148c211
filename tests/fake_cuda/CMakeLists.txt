# Stand-ins for libcuda and libcublas that run on the CPU. See docs/stand-in-driver.md.
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs(
    "int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
    HOST_HAS_AVX2)
endif()

function(add_stand_in target name version)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-cuda
    BUILD_RPATH_USE_ORIGIN ON
    CXX_VISIBILITY_PRESET default
    VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC fmt::fmt Threads::Threads)
  # Whole models run on it, and it checks their accesses itself, so no preset slows it down.
  target_compile_options(${target} PRIVATE -O2 -fno-unroll-loops -fno-semantic-interposition
    -fno-sanitize=address,undefined "$<$<BOOL:${HOST_HAS_AVX2}>:-mavx2;-mfma>")
  # An RPATH, unlike a RUNPATH, wins over a real toolkit in LD_LIBRARY_PATH.
  target_link_options(${target}
    PUBLIC LINKER:--disable-new-dtags PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
endfunction()

relight_sources(sources driver ptx)
add_stand_in(fake_cuda cuda 1 error.cpp memory.cpp small_float.cpp ${sources})
relight_precompile(fake_cuda <tests/fake_cuda/ptx/builder.h>)
set_source_files_properties(small_float.cpp PROPERTIES
  COMPILE_OPTIONS -frounding-math SKIP_PRECOMPILE_HEADERS ON)

relight_sources(sources cublas)
add_stand_in(fake_cublas cublas 13 ${sources})
target_link_libraries(fake_cublas PRIVATE fake_cuda)

relight_sources(sources tests)
add_tests(fake_cuda outside_tests ${sources})
target_link_libraries(fake_cuda_tests PRIVATE fake_cuda fake_cublas)
