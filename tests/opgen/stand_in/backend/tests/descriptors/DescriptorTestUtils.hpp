#pragma once

#include "descriptors/BackendDescriptor.hpp"

namespace hipdnn_backend::test_utilities
{

template <typename T>
std::unique_ptr<HipdnnBackendDescriptor> createDescriptor()
{
    return std::make_unique<HipdnnBackendDescriptor>(std::make_shared<T>());
}

} // namespace hipdnn_backend::test_utilities
