find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# A Python environment on the PATH may have headers that clash with the system's.
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(CLI11 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy libhwy-contrib)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

if(RELIGHT_WITH_LLVM)
  find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
  # Nothing here calls Z3, and Debian names it by a path that is wrong in a build for another machine.
  get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
  list(FILTER support_libraries EXCLUDE REGEX libz3)
  set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")
  # Static, so that it cannot clash with another LLVM in the host's process.
  llvm_map_components_to_libnames(llvm_libraries orcjit passes linker bitreader
    x86codegen aarch64codegen nvptxcodegen nvptxdesc nvptxinfo)
  add_library(llvm INTERFACE IMPORTED)
  target_include_directories(llvm INTERFACE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(llvm INTERFACE ${llvm_libraries})
endif()
unset(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH)
