add_executable(
    backend_tests
    descriptors/TestHandles.cpp
    TestBackendEnumStringUtils.cpp
)
target_include_directories(backend_tests PRIVATE . ../src)
target_link_libraries(backend_tests backend GTest::gtest_main)
configure_target(backend_tests no-rtti)
