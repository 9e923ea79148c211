find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# One program for each folder. Tests of any layer may run script, so each links them all.
foreach(folder runtime ops frontend compiler codegen interpreter tools)
  relight_sources(sources ${folder})
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE
    relight_interpreter relight_codegen GTest::gmock_main rapidcheck nlohmann_json::nlohmann_json)
  target_compile_definitions(${folder}_tests PRIVATE RELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${folder}_tests PRIVATE -O0)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST)
endforeach()

add_dependencies(tools_tests relight)
target_compile_definitions(tools_tests PRIVATE RELIGHT_COMMAND="$<TARGET_FILE:relight>")

add_subdirectory(fake_cuda)
