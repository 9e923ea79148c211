# An ordinary host of libtorch's. With relight's prefix in CMAKE_PREFIX_PATH, it runs on relight.
cmake_minimum_required(VERSION 3.18)
project(libtorch_host LANGUAGES CXX)

find_package(Torch REQUIRED)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${TORCH_CXX_FLAGS}")

add_executable(saliency saliency.cpp)
target_link_libraries(saliency "${TORCH_LIBRARIES}")
