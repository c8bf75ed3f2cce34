#include <gtest/gtest.h>
#include <hipdnn_frontend/Types.hpp>

TEST(TestTypes, ConvertsADataType)
{
    EXPECT_EQ(hipdnn_frontend::fromHipdnnDataType(HIPDNN_DATA_HALF).first,
              hipdnn_frontend::DataType::HALF);
}
