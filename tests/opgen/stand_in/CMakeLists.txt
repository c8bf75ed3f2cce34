cmake_minimum_required(VERSION 3.20)
project(hipdnn_stand_in CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
find_package(GTest REQUIRED)

# The check of virtual calls needs RTTI, which the backend does without.
set(SANITIZERS -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
# The same checks in less code, which compiles faster. ASan reports where one traps.
add_compile_options(
    -fsanitize-undefined-trap-on-error
    $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>
)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror ${SANITIZERS})
add_link_options(${SANITIZERS})

add_subdirectory(flatbuffers_sdk)
include_directories(backend/include data_sdk/include test_sdk/include)
include_directories(SYSTEM ${CMAKE_BINARY_DIR}/include)
link_libraries(GTest::gtest)

# Only third-party headers are precompiled, so a missing include of ours still shows.
foreach(flavour rtti no-rtti)
    add_library(precompiled_${flavour} OBJECT Precompiled.cpp)
    target_compile_options(precompiled_${flavour} PRIVATE -f${flavour})
    target_precompile_headers(
        precompiled_${flavour} PRIVATE <flatbuffers/flatbuffers.h> <gtest/gtest.h>
    )
endforeach()

function(configure_target target flavour)
    target_compile_options(${target} PRIVATE -f${flavour})
    target_precompile_headers(${target} REUSE_FROM precompiled_${flavour})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
    add_dependencies(${target} schemas)
endfunction()

add_subdirectory(backend/src)
add_subdirectory(backend/tests)
add_subdirectory(frontend/tests)
add_subdirectory(tests/frontend)

add_executable(plugin_tests plugin_sdk/tests/heuristics/TestEngineFeatures.cpp)
target_include_directories(plugin_tests PRIVATE plugin_sdk/include)
target_link_libraries(plugin_tests GTest::gtest_main)
configure_target(plugin_tests rtti)
