find_package(Python REQUIRED COMPONENTS Interpreter)

add_custom_command(OUTPUT operators.cpp
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_operator_calls.py
          ${relight_command} operators.cpp
  DEPENDS relight expected.txt write_operator_calls.py ${PROJECT_SOURCE_DIR}/libtorch/schemas.py)

relight_sources(sources .)
add_executable(libtorch_host ${sources} operators.cpp)
set_target_properties(libtorch_host PROPERTIES CXX_STANDARD 17)
target_include_directories(libtorch_host PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(libtorch_host PRIVATE -O0)
target_link_libraries(libtorch_host PRIVATE libtorch)

relight_command(host_command libtorch_host)
add_test(NAME libtorch/recording
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/compare.py ${host_command})
set_tests_properties(libtorch/recording PROPERTIES ENVIRONMENT RELIGHT_CACHE_DIR=off)
