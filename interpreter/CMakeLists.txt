relight_sources(sources .)
relight_choose_sources(sources "_with_llvm[.]cpp$")
add_library(relight_interpreter STATIC ${sources})
target_link_libraries(relight_interpreter
  PUBLIC relight_compiler PRIVATE $<TARGET_NAME_IF_EXISTS:relight_codegen>)
target_include_directories(relight_interpreter PRIVATE ${CEREAL_INCLUDE_DIR})
relight_precompile(relight_interpreter <compiler/ir/graph.h> <runtime/support/error.h>)
