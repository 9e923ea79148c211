relight_sources(sources .)
add_library(relight_library SHARED ${sources})
add_library(relight::relight ALIAS relight_library)
set_target_properties(relight_library PROPERTIES
  OUTPUT_NAME relight
  EXPORT_NAME relight
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(relight_library
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(relight_library PRIVATE relight_interpreter)
relight_precompile(relight_library <runtime/value.h>)
set_source_files_properties(boundary.cpp PROPERTIES
  COMPILE_DEFINITIONS RELIGHT_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

relight_link_as_library(relight_library ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
