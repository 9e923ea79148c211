find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# A program of tests takes its settings and its precompiled headers from one of these two.
foreach(base outside_tests inside_tests)
  add_library(${base} OBJECT support/no_cache.cpp)
  target_link_libraries(${base} PUBLIC GTest::gmock_main fmt::fmt)
  target_include_directories(${base} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${base} PUBLIC RELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Shared headers must be compiled alike, and CMake would give programs -fPIE instead.
  target_compile_options(${base} PUBLIC -O0 -fPIC)
endforeach()
relight_precompile(outside_tests <gmock/gmock.h> <complex> <thread>)
relight_precompile(inside_tests <gmock/gmock.h> <compiler/ir/graph.h> <interpreter/module/module.h>)
# Tests of any layer may run script, so each links them all.
target_link_libraries(inside_tests PUBLIC
  relight_tools relight_codegen rapidcheck nlohmann_json::nlohmann_json)

# QEMU 7.2 cannot start a thread in the child of a process that had threads, or run a program again.
string(JOIN ":" beyond_the_emulator
  Fork.GivesTheChildWorkersOfItsOwn Fork.MayComeWhileOtherThreadsCallAndSet
  Fork.LeavesBothSidesTheCompilationsThatWereOrdered
  Fork.DoesNotWaitForACallAndCompilesTheClassThatItWasProfiling
  CompilationDeathTest.MayBeUnderWayWhenTheProcessExits)

function(add_tests folder base)
  add_executable(${folder}_tests ${ARGN})
  target_link_libraries(${folder}_tests PRIVATE ${base})
  target_precompile_headers(${folder}_tests REUSE_FROM ${base})
  if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
    gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX ${folder}/)
    return()
  endif()
  # An emulator translates LLVM anew in each process, so there a process runs many tests.
  foreach(shard RANGE 3)
    add_test(NAME ${folder}/${shard}
      COMMAND ${folder}_tests --gtest_brief=1 --gtest_filter=-${beyond_the_emulator})
    set_tests_properties(${folder}/${shard} PROPERTIES
      TIMEOUT 3600 ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

foreach(folder runtime ops frontend compiler codegen interpreter tools gpu)
  relight_sources(sources ${folder})
  add_tests(${folder} inside_tests ${sources})
endforeach()

# These files of other folders run a second time, on the GPU.
function(share_with_gpu_tests folder)
  list(JOIN ARGN "|" names)
  target_sources(gpu_tests PRIVATE
    "$<FILTER:$<TARGET_OBJECTS:${folder}_tests>,INCLUDE,/(${names})[.]cpp>")
endfunction()
share_with_gpu_tests(codegen
  comparison draft kernels runner loops_test primitives_test random_loops_test)
share_with_gpu_tests(interpreter fusion_test gradients_test indexed_fusion_test random_program_test)
share_with_gpu_tests(ops random_calls)
add_dependencies(gpu_tests fake_cuda fake_cublas)
# An emulated program cannot start itself again to find the stand-in.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set_target_properties(gpu_tests PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}/fake-cuda)
endif()

target_link_libraries(ops_tests PRIVATE PkgConfig::highway)
target_link_libraries(frontend_tests PRIVATE PkgConfig::libzip)

# The small build's command, from this build's objects. With these two files, nothing refers to LLVM.
add_executable(relight_small
  ../interpreter/bytecode/backend_without_llvm.cpp ../tools/cli/commands_without_llvm.cpp)
target_link_libraries(relight_small PRIVATE relight_main)

relight_command(small_command relight_small)
set_source_files_properties(tools/gpu_test.cpp PROPERTIES
  COMPILE_DEFINITIONS RELIGHT_STAND_IN_FOLDER="${PROJECT_BINARY_DIR}/fake-cuda")
add_dependencies(tools_tests relight relight_small fake_cuda fake_cublas)
target_compile_definitions(tools_tests PRIVATE
  RELIGHT_COMMAND="${relight_command}" RELIGHT_SMALL_COMMAND="${small_command}")

# These see only what a host does.
relight_sources(sources api)
add_tests(api outside_tests ${sources})
target_link_libraries(api_tests PRIVATE relight::relight libtorch)
target_compile_definitions(api_tests PRIVATE
  RELIGHT_STAND_IN="$<TARGET_FILE:fake_cuda>" RELIGHT_STAND_IN_BLAS="$<TARGET_FILE:fake_cublas>")
add_dependencies(api_tests relight fake_cuda fake_cublas)
set_source_files_properties(api/packs_test.cpp PROPERTIES
  COMPILE_DEFINITIONS RELIGHT_COMMAND="${relight_command}")

add_subdirectory(fake_cuda)
add_subdirectory(libtorch)
add_subdirectory(manual)

if(RELIGHT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
