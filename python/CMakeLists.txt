# Part of the whole build under pip, or a project of its own over an installed relight.
cmake_minimum_required(VERSION 3.25)
project(relight_python LANGUAGES CXX)

if(NOT TARGET relight::relight)
  find_package(relight REQUIRED)
endif()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG)

# nanobind's own sources are built here too, and would not pass relight's warnings.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS arrays.cpp callbacks.cpp module.cpp values.cpp)
target_compile_features(_native PRIVATE cxx_std_20)
target_include_directories(_native PRIVATE ..)
target_link_libraries(_native PRIVATE relight::relight)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
# A RUNPATH would hide conda's C++ library, and torch fails to import after the system's older one.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)

install(TARGETS _native DESTINATION relight)
install(FILES ../THIRD_PARTY.md DESTINATION relight)
install(FILES $<TARGET_FILE:relight::relight> DESTINATION relight RENAME librelight.so.0)
