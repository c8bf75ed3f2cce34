add_executable(
    integration_tests
    IntegrationHelpers.cpp
)
target_include_directories(integration_tests PRIVATE ../../frontend/include)
target_link_libraries(integration_tests backend GTest::gtest_main)
configure_target(integration_tests rtti)
