find_package(benchmark REQUIRED)

relight_sources(sources .)
add_executable(benchmarks ${sources})
target_link_libraries(benchmarks PRIVATE relight_interpreter benchmark::benchmark_main)
