# cotile export gemm=MatmulSpec 'AttentionSpec(head_size=64)' -o kernels
# cmake -B build -DCMAKE_PREFIX_PATH="$PWD/kernels" && cmake --build build
cmake_minimum_required(VERSION 3.15)
project(deploy LANGUAGES CXX)

find_package(kernels 1.0 CONFIG REQUIRED)

set(LINKAGE shared CACHE STRING "The library to link: shared or static")
add_executable(main main.cpp)
target_compile_features(main PRIVATE cxx_std_11)
target_link_libraries(main PRIVATE kernels::${LINKAGE})
