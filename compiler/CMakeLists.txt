file(GLOB_RECURSE named_sources CONFIGURE_DEPENDS ../runtime/*.h ../runtime/*.cpp *.h *.cpp
  ../interpreter/*.h ../interpreter/*.cpp)
set(name_writer ${PROJECT_SOURCE_DIR}/cmake/write_build_name.cmake)
add_custom_command(OUTPUT build_name.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=build_name.cpp -P ${name_writer}
  DEPENDS ${name_writer} ${named_sources})

relight_sources(sources target ir frontend analysis passes deopt autograd kernel region cache)
add_library(relight_compiler STATIC ${sources} pipeline.cpp build_name.cpp)
target_link_libraries(relight_compiler
  PUBLIC relight_runtime PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)
relight_precompile(relight_compiler <compiler/ir/builder.h> <runtime/support/error.h>)

# The only target that sees LLVM's headers.
if(RELIGHT_WITH_LLVM)
  relight_sources(sources llvm cpu cuda)
  add_library(relight_codegen STATIC ${sources})
  target_link_libraries(relight_codegen PUBLIC relight_compiler PRIVATE llvm)
  relight_precompile(relight_codegen <llvm/IR/IRBuilder.h> <compiler/kernel/kernel.h>)
endif()
