# Only the parsers report their coverage, so that the same build serves the tests too.
set(root ${PROJECT_SOURCE_DIR})
relight_sources(parsers ${root}/compiler/frontend)
list(APPEND parsers ${root}/runtime/scanner.cpp ${root}/tools/cli/npy.cpp
  ${root}/compiler/ir/parse.cpp ${root}/compiler/ir/annotation_parser.cpp
  ${root}/compiler/ir/verify.cpp)
set_property(SOURCE ${parsers} DIRECTORY . ${root}/runtime ${root}/compiler APPEND PROPERTY
  COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)

add_library(fuzz_support OBJECT support.cpp)
target_link_libraries(fuzz_support PUBLIC relight_interpreter)

foreach(parser archive exported ir npy source)
  add_executable(fuzz_${parser} ${parser}_fuzzer.cpp)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
endforeach()
foreach(parser archive exported ir source)
  target_link_libraries(fuzz_${parser} PRIVATE fuzz_support)
endforeach()
target_link_libraries(fuzz_npy PRIVATE relight_runtime)
target_sources(fuzz_npy PRIVATE ${root}/tools/cli/npy.cpp)
