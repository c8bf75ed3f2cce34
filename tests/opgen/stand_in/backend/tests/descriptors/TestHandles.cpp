#include "hipdnn_backend.h"

#include <gtest/gtest.h>

TEST(TestHandles, AWrongTagIsRefused)
{
    auto* tensor = standInCreate(HIPDNN_BACKEND_TENSOR_DESCRIPTOR);
    const int32_t uid = 1;
    EXPECT_EQ(standInSet(tensor, HIPDNN_ATTR_TENSOR_UNIQUE_ID, HIPDNN_TYPE_INT32, 1, &uid),
              HIPDNN_STATUS_BAD_PARAM);
    standInDestroy(tensor);
}
