relight_sources(sources target ir frontend analysis passes deopt autograd kernel region)
add_library(relight_compiler STATIC ${sources} pipeline.cpp)
target_link_libraries(relight_compiler
  PUBLIC relight_runtime PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)
relight_precompile(relight_compiler <compiler/ir/builder.h> <runtime/support/error.h>)

# The only target that sees LLVM's headers.
relight_sources(sources cache llvm cpu cuda)
add_library(relight_codegen STATIC ${sources})
target_link_libraries(relight_codegen PUBLIC relight_compiler PRIVATE llvm)
# The kernel cache tells builds of relight apart by it.
target_link_options(relight_codegen INTERFACE LINKER:--build-id)
relight_precompile(relight_codegen <llvm/IR/IRBuilder.h> <compiler/kernel/kernel.h>)
