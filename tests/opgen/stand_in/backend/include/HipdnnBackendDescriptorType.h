#pragma once

typedef enum
{
    HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR = 10,
    HIPDNN_BACKEND_TENSOR_DESCRIPTOR = 14,
} hipdnnBackendDescriptorType_t;
