#pragma once

#include "HipdnnBackendAttributeName.h"
#include "HipdnnBackendAttributeType.h"
#include "HipdnnBackendDescriptorType.h"

namespace hipdnn_backend
{

inline const char* hipdnnGetAttributeTypeString(hipdnnBackendAttributeType_t type)
{
    switch(type)
    {
    case HIPDNN_TYPE_HANDLE:
        return "HIPDNN_TYPE_HANDLE";

    default:
        return "?";
    }
}

inline const char* hipdnnGetBackendDescriptorTypeName(hipdnnBackendDescriptorType_t type)
{
    switch(type)
    {
    case HIPDNN_BACKEND_TENSOR_DESCRIPTOR:
        return "HIPDNN_BACKEND_TENSOR_DESCRIPTOR";
    default:
        return "?";
    }
}

inline const char* hipdnnGetAttributeNameString(hipdnnBackendAttributeName_t name)
{
    switch(name)
    {
    case HIPDNN_ATTR_OPERATION_NAME_EXT:
        return "HIPDNN_ATTR_OPERATION_NAME_EXT";
    default:
        return "?";
    }
}

} // namespace hipdnn_backend
