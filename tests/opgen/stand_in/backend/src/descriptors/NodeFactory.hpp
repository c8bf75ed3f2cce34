#pragma once

#include "TensorDescriptor.hpp"

#include <unordered_map>

namespace hipdnn_backend
{

struct NodeFactory
{
    using Tensors = std::unordered_map<int64_t, std::shared_ptr<TensorDescriptor>>;

    static std::shared_ptr<IBackendDescriptor> createOperationFromNode(
        const hipdnn_flatbuffers_sdk::data_objects::NodeT& nodeT, const Tensors& tensorMap);
};

} // namespace hipdnn_backend
