# Part of relight's build, or a project of its own over an installed relight.
cmake_minimum_required(VERSION 3.16)
project(relight_examples LANGUAGES C CXX)

if(NOT TARGET relight::relight)
  find_package(relight 0.1 REQUIRED)
endif()

add_executable(control_loop control_loop.cpp)
target_compile_features(control_loop PRIVATE cxx_std_17)
target_link_libraries(control_loop PRIVATE relight::relight)

add_executable(dynamics dynamics.cpp)
target_compile_features(dynamics PRIVATE cxx_std_17)
target_link_libraries(dynamics PRIVATE relight::relight)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE relight::relight m)

# The tutorial has a CMakeLists.txt of its own, for its readers. tests/manual/ runs this program.
add_executable(tutorial_host tutorial/host.cpp)
set_target_properties(tutorial_host PROPERTIES OUTPUT_NAME host)
target_compile_features(tutorial_host PRIVATE cxx_std_17)
target_link_libraries(tutorial_host PRIVATE relight::relight)

# libtorch/ has a CMakeLists.txt of its own, which finds libtorch as any host does.
if(TARGET libtorch)
  add_executable(saliency libtorch/saliency.cpp)
  target_link_libraries(saliency PRIVATE libtorch)
endif()

enable_testing()
add_test(NAME examples/control_loop COMMAND control_loop WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME examples/dynamics COMMAND dynamics WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME examples/stream COMMAND stream WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(examples/control_loop examples/dynamics examples/stream
  PROPERTIES ENVIRONMENT RELIGHT_CACHE_DIR=off)
