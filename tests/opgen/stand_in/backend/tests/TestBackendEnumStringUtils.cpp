#include "BackendEnumStringUtils.hpp"

#include <gtest/gtest.h>

TEST(TestBackendEnumStringUtils, NamesATag)
{
    EXPECT_STREQ(hipdnn_backend::hipdnnGetAttributeTypeString(HIPDNN_TYPE_HANDLE),
                 "HIPDNN_TYPE_HANDLE");
}
