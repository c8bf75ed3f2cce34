#pragma once

typedef enum
{
    HIPDNN_OPERATION_TYPE_NOT_SET_EXT = 0, ///< No operation
} hipdnnOperationType_ext_t;
