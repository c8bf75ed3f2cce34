#pragma once

#include <cstdint>
#include <vector>

namespace hipdnn_data_sdk::utilities
{

inline std::vector<int64_t> generateStrides(const std::vector<int64_t>& dims)
{
    std::vector<int64_t> strides(dims.size(), 1);
    for(auto axis = dims.size(); axis > 1; --axis)
    {
        strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
    }
    return strides;
}

} // namespace hipdnn_data_sdk::utilities
