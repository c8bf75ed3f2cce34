#pragma once

typedef enum
{
    HIPDNN_ATTR_OPERATIONGRAPH_HANDLE = 600,
    HIPDNN_ATTR_OPERATIONGRAPH_OPS = 601,

    /**
     * @name Tensor Attributes (1300-1399)
     * @{
     */
    HIPDNN_ATTR_TENSOR_UNIQUE_ID = 1300,
    HIPDNN_ATTR_TENSOR_NAME_EXT = 1301,
    HIPDNN_ATTR_TENSOR_DATA_TYPE = 1302,
    HIPDNN_ATTR_TENSOR_DIMENSIONS = 1303,
    HIPDNN_ATTR_TENSOR_STRIDES = 1304,

    /** @} */

    /** Every operation has these. */
    HIPDNN_ATTR_OPERATION_TYPE_EXT = 60200,
    HIPDNN_ATTR_OPERATION_NAME_EXT = 60300,

} hipdnnBackendAttributeName_t;
