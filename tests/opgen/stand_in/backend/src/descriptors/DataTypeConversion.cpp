#include "DataTypeConversion.hpp"

#include <algorithm>
#include <array>

namespace hipdnn_backend
{

using Type = hipdnn_flatbuffers_sdk::data_objects::DataType;

// In the order of hipdnnDataType_t.
constexpr std::array TYPES{
    Type::FLOAT, Type::DOUBLE, Type::HALF, Type::INT32, Type::BFLOAT16, Type::INT64};

Type toSdkDataType(hipdnnDataType_t type)
{
    return TYPES.at(type);
}

hipdnnDataType_t fromSdkDataType(Type type)
{
    const auto* found = std::find(TYPES.begin(), TYPES.end(), type);
    THROW_IF_TRUE(found == TYPES.end(), HIPDNN_STATUS_BAD_PARAM, "no such data type");
    return static_cast<hipdnnDataType_t>(found - TYPES.begin());
}

} // namespace hipdnn_backend
