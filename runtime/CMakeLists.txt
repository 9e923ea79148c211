relight_sources(sources .)
add_library(relight_runtime STATIC ${sources})
target_include_directories(relight_runtime PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(relight_runtime
  PUBLIC Boost::headers fmt::fmt Threads::Threads
  PRIVATE PkgConfig::highway ${CMAKE_DL_LIBS})
relight_precompile(relight_runtime <runtime/operator/define.h>)

# Eigen is slow to compile, so no other file can find it.
set_source_files_properties(
  ops/fourier/fft.cpp ops/linalg/dense_orthogonal.cpp ops/linalg/dense_triangular.cpp
  PROPERTIES COMPILE_OPTIONS "-isystem${EIGEN3_INCLUDE_DIR}")
