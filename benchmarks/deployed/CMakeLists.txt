cmake_minimum_required(VERSION 3.15)
project(timer LANGUAGES CXX)

find_package(kernels CONFIG REQUIRED)

set_source_files_properties(timer.c PROPERTIES LANGUAGE CXX)
add_executable(timer timer.c)
target_link_libraries(timer PRIVATE kernels::shared)
