cmake_minimum_required(VERSION 3.20)
# The major version is that of the C interface.
project(cotile-engine VERSION 1.0.0 LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(COTILE_ENGINE_FUZZ "Build with ASan and UBSan, and add cotile-engine-fuzz" OFF)
option(COTILE_ENGINE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES
   AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # A `switch` over a generated enum must have a case for each of its members.
  add_compile_options(-Wall -Wextra -Werror=switch $<$<BOOL:${COTILE_ENGINE_WERROR}>:-Werror>)
endif()
if(COTILE_ENGINE_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(cotile_engine
  src/api.cpp src/globals.cpp src/literals.cpp src/model.cpp src/printer.cpp
  src/reader.cpp src/templates.cpp src/text.cpp src/tokens.cpp src/verifier.cpp)
add_library(cotile::engine ALIAS cotile_engine)
target_include_directories(cotile_engine PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(cotile_engine PROPERTIES
  EXPORT_NAME engine
  OUTPUT_NAME cotile-engine
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT BUILD_SHARED_LIBS)
  # A project that knows only C links no C++ library by itself.
  target_link_libraries(cotile_engine INTERFACE
    "$<$<NOT:$<LINK_LANGUAGE:CXX>>:${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES}>")
endif()

add_executable(cotile-engine command/main.cpp)
target_link_libraries(cotile-engine PRIVATE cotile_engine)
set_target_properties(cotile-engine PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")

if(COTILE_ENGINE_FUZZ)
  add_executable(cotile-engine-fuzz fuzz/fuzz.cpp)
  target_link_libraries(cotile-engine-fuzz PRIVATE cotile_engine)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/cotile-engine)
install(TARGETS cotile_engine EXPORT cotile-engine)
install(TARGETS cotile-engine)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT cotile-engine NAMESPACE cotile:: DESTINATION ${package}
  FILE cotile-engine-config.cmake)
write_basic_package_version_file(cotile-engine-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cotile-engine-config-version.cmake
  DESTINATION ${package})
