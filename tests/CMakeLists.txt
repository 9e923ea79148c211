find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(no_cache OBJECT support/no_cache.cpp)

# One program for each folder. Tests of any layer may run script, so each links them all.
foreach(folder runtime ops frontend compiler codegen interpreter tools gpu)
  relight_sources(sources ${folder})
  add_executable(${folder}_tests ${sources} $<TARGET_OBJECTS:no_cache>)
  target_link_libraries(${folder}_tests PRIVATE
    relight_tools relight_codegen GTest::gmock_main rapidcheck nlohmann_json::nlohmann_json)
  target_compile_definitions(${folder}_tests PRIVATE RELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${folder}_tests PRIVATE -O0)
  relight_precompile(${folder}_tests <gmock/gmock.h>)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX ${folder}/)
endforeach()

# These files of other folders run a second time, on the GPU.
function(share_with_gpu_tests folder)
  list(JOIN ARGN "|" names)
  target_sources(gpu_tests PRIVATE
    "$<FILTER:$<TARGET_OBJECTS:${folder}_tests>,INCLUDE,/(${names})[.]cpp>")
endfunction()
share_with_gpu_tests(codegen
  comparison draft kernels runner loops_test primitives_test random_loops_test)
share_with_gpu_tests(interpreter fusion_test random_program_test)
share_with_gpu_tests(ops random_calls)
add_dependencies(gpu_tests fake_cuda fake_cublas)

target_link_libraries(frontend_tests PRIVATE PkgConfig::libzip)

add_dependencies(tools_tests relight fake_cuda fake_cublas)
target_compile_definitions(tools_tests PRIVATE RELIGHT_COMMAND="$<TARGET_FILE:relight>")

# These see only what a host does.
relight_sources(sources api)
add_executable(api_tests ${sources} support/no_cache.cpp)
target_link_libraries(api_tests PRIVATE relight::relight GTest::gmock_main)
target_include_directories(api_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(api_tests PRIVATE RELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  RELIGHT_STAND_IN="$<TARGET_FILE:fake_cuda>" RELIGHT_STAND_IN_BLAS="$<TARGET_FILE:fake_cublas>")
target_compile_options(api_tests PRIVATE -O0)
target_precompile_headers(api_tests PRIVATE <gmock/gmock.h> <complex> <filesystem> <thread>)
add_dependencies(api_tests fake_cuda fake_cublas)
gtest_discover_tests(api_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX api/)

add_subdirectory(fake_cuda)

if(RELIGHT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
