#pragma once

#include <gtest/gtest.h>
#include <hipdnn_backend.h>

namespace hipdnn_tests
{

class IntegrationTestFixture : public ::testing::Test
{
protected:
    hipdnnHandle_t _handle = nullptr;
};

} // namespace hipdnn_tests
