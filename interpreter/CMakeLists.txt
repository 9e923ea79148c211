relight_sources(sources .)
add_library(relight_interpreter STATIC ${sources})
target_link_libraries(relight_interpreter PUBLIC relight_compiler PRIVATE relight_codegen)
relight_precompile(relight_interpreter <compiler/ir/graph.h> <runtime/support/error.h>)
