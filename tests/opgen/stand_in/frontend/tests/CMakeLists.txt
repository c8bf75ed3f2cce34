add_executable(
    frontend_tests
    TestOperationUnpacker.cpp
    TestTypes.cpp
)
target_include_directories(frontend_tests PRIVATE ../include)
target_link_libraries(frontend_tests backend GTest::gtest_main)
configure_target(frontend_tests rtti)
