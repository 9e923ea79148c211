relight_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
relight_choose_sources(sources "/(compile|opt)_command[.]cpp$")
add_library(relight_tools STATIC ${sources})
target_link_libraries(relight_tools PUBLIC relight_interpreter PRIVATE nlohmann_json::nlohmann_json)
relight_precompile(relight_tools <compiler/ir/graph.h> <interpreter/module/module.h>)

add_library(relight_main OBJECT main.cpp)
target_link_libraries(relight_main PUBLIC relight_tools PRIVATE CLI11::CLI11)
add_executable(relight)
target_link_libraries(relight PRIVATE relight_main)

# This instantiates a large header-only library and runs once, so optimizing it only costs time.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
target_compile_definitions(relight_main PRIVATE RELIGHT_VERSION="${PROJECT_VERSION}")
