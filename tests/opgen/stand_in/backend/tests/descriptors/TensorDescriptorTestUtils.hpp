#pragma once

#include "descriptors/DataTypeConversion.hpp"
#include "descriptors/TensorDescriptor.hpp"

#include <gtest/gtest.h>

namespace hipdnn_backend::test_utilities
{

inline std::unique_ptr<HipdnnBackendDescriptor> createFinalizedTensor(
    int64_t uid, std::vector<int64_t> dims, std::vector<int64_t> strides, hipdnnDataType_t type)
{
    TensorDescriptor::Data data;
    data.uid = uid;
    data.dims = std::move(dims);
    data.strides = std::move(strides);
    data.data_type = toSdkDataType(type);
    const auto tensor = std::make_shared<TensorDescriptor>(data);
    tensor->finalize();
    return std::make_unique<HipdnnBackendDescriptor>(tensor);
}

inline void verifyTensorDescriptor(hipdnnBackendDescriptor_t handle,
                                   int64_t uid,
                                   hipdnnDataType_t type,
                                   const std::vector<int64_t>& dims,
                                   const std::vector<int64_t>& strides)
{
    EXPECT_TRUE(handle->asDescriptor<TensorDescriptor>()->getData()
                == createFinalizedTensor(uid, dims, strides, type)
                       ->asDescriptor<TensorDescriptor>()
                       ->getData())
        << "not the tensor " << uid;
}

} // namespace hipdnn_backend::test_utilities
