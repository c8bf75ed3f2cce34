#include <gtest/gtest.h>
#include <hipdnn_frontend/detail/OperationUnpacker.hpp>

TEST(TestCreateNodeForType, RefusesAnUnsetType)
{
    const auto created
        = hipdnn_frontend::detail::createNodeForType(HIPDNN_OPERATION_TYPE_NOT_SET_EXT, {});
    EXPECT_TRUE(created.second.is_bad());
}
