#pragma once

#include "HipdnnDataType.h"
#include "HipdnnException.hpp"
#include <hipdnn_flatbuffers_sdk/data_objects/data_types_generated.h>

namespace hipdnn_backend
{

hipdnn_flatbuffers_sdk::data_objects::DataType toSdkDataType(hipdnnDataType_t type);
hipdnnDataType_t fromSdkDataType(hipdnn_flatbuffers_sdk::data_objects::DataType type);

} // namespace hipdnn_backend
