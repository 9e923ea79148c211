# A prefix that passes for libtorch's. No compiler looks there unless it is told to.
include(CMakePackageConfigHelpers)
find_package(Python REQUIRED COMPONENTS Interpreter)

set(built_headers ${CMAKE_CURRENT_BINARY_DIR}/include)
foreach(header
    ATen/ATen.h ATen/Parallel.h ATen/Tensor.h ATen/core/Dict.h ATen/core/List.h ATen/core/ivalue.h
    ATen/core/ivalue_inl.h ATen/cuda/CUDAEvent.h ATen/ops/from_blob.h
    c10/core/Device.h c10/core/DeviceGuard.h c10/core/InferenceMode.h c10/core/Scalar.h
    c10/core/ScalarType.h c10/core/TensorOptions.h c10/cuda/CUDAStream.h c10/util/Exception.h
    torch/all.h torch/autograd.h torch/cuda.h torch/mps.h torch/nn/functional.h torch/script.h
    torch/torch.h torch/types.h torch/utils.h torch/version.h
    torch/csrc/api/include/torch/cuda.h torch/csrc/autograd/generated/variable_factories.h
    torch/csrc/jit/api/module.h torch/csrc/jit/passes/freeze_module.h
    torch/csrc/jit/passes/frozen_graph_optimizations.h torch/csrc/jit/passes/tensorexpr_fuser.h
    torch/csrc/jit/runtime/graph_executor.h torch/csrc/jit/serialization/import.h)
  file(CONFIGURE OUTPUT ${built_headers}/${header} CONTENT "#include <relight/torch/all.h>\n")
endforeach()

set(generated ${built_headers}/relight/torch/generated)
add_custom_command(OUTPUT ${generated}/methods.inc ${generated}/functions.inc
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_functions.py
          ${relight_command} ${generated}
  DEPENDS relight schemas.py write_functions.py)
add_custom_target(libtorch_functions DEPENDS ${generated}/methods.inc)
# Whoever builds the library may install it, and these with it.
add_dependencies(relight_library libtorch_functions)

add_library(libtorch INTERFACE)
target_include_directories(libtorch INTERFACE include ${built_headers})
target_link_libraries(libtorch INTERFACE relight::relight)

set(prefix ${CMAKE_INSTALL_LIBDIR}/relight/libtorch)
install(DIRECTORY include/ ${built_headers}/ ${PROJECT_SOURCE_DIR}/include/
  DESTINATION ${prefix}/include)
write_basic_package_version_file(TorchConfigVersion.cmake VERSION 2.13.0 COMPATIBILITY AnyNewerVersion)
install(FILES TorchConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TorchConfigVersion.cmake
  DESTINATION ${prefix}/share/cmake/Torch)

# These serve a Makefile that says `-ltorch -ltorch_cpu -lc10`, and has its run path here.
foreach(name libtorch.so libtorch_cpu.so libc10.so librelight.so.0)
  file(CREATE_LINK ../../../librelight.so.0 ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${prefix}/lib)
endforeach()
