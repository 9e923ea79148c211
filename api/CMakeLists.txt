relight_sources(sources .)
add_library(relight_library SHARED ${sources})
add_library(relight::relight ALIAS relight_library)
set_target_properties(relight_library PROPERTIES
  OUTPUT_NAME relight
  EXPORT_NAME relight
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(relight_library
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(relight_library PRIVATE relight_interpreter)
relight_precompile(relight_library <runtime/value.h>)
set_source_files_properties(boundary.cpp PROPERTIES
  COMPILE_DEFINITIONS RELIGHT_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

# Only the C interface is exported. The library stays loaded, as its threads and its caches may.
target_link_options(relight_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-z,nodelete LINKER:--gc-sections)
# An RPATH, unlike a RUNPATH, lets the host's own apply too, and so its newer C++ library.
target_link_options(relight_library PRIVATE LINKER:--disable-new-dtags)
# See statics.cpp and recycling.h.
target_link_options(relight_library PRIVATE LINKER:--wrap=__cxa_atexit,--wrap=_Znwm,--wrap=_ZdlPvm)
