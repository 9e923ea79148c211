relight_sources(sources .)
add_library(relight_runtime STATIC ${sources})
target_include_directories(relight_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(relight_runtime
  PUBLIC Boost::headers fmt::fmt Threads::Threads
  PRIVATE PkgConfig::highway blis ${CMAKE_DL_LIBS})
