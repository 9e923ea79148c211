find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy libhwy-contrib)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# Static, so that it cannot clash with another LLVM in the host's process.
llvm_map_components_to_libnames(llvm_libraries
  orcjit passes linker bitreader nativecodegen nvptxcodegen nvptxdesc nvptxinfo)
add_library(llvm INTERFACE IMPORTED)
target_include_directories(llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(llvm INTERFACE ${llvm_libraries})
