#include "NodeFactory.hpp"
#include "GraphDescriptor.hpp"

#include <map>

namespace hipdnn_backend
{

using namespace hipdnn_flatbuffers_sdk::data_objects;

std::shared_ptr<IBackendDescriptor>
    NodeFactory::createOperationFromNode(const NodeT& nodeT, [[maybe_unused]] const Tensors& tensorMap)
{
    switch(nodeT.attributes.type)
    {
    case NodeAttributes::NONE:
    default:
        throw HipdnnException(HIPDNN_STATUS_NOT_SUPPORTED, "no such operation");
    }
}

// The graph lives here, as every further source file costs the tests seconds.

void GraphDescriptor::deserializeGraph(const uint8_t* bytes, size_t size)
{
    flatbuffers::Verifier verifier(bytes, size);
    THROW_IF_FALSE(VerifyGraphBuffer(verifier), HIPDNN_STATUS_BAD_PARAM, "not a graph");
    const auto graph = UnPackGraph(bytes);
    NodeFactory::Tensors tensors;
    for(const auto& tensor : graph->tensors)
    {
        tensors[tensor->uid] = std::make_shared<TensorDescriptor>(*tensor);
        tensors[tensor->uid]->finalize();
    }
    for(const auto& node : graph->nodes)
    {
        _operations.push_back(NodeFactory::createOperationFromNode(*node, tensors));
    }
}

void GraphDescriptor::finalize()
{
    GraphT graph;
    std::map<int64_t, TensorAttributesT> tensors;
    for(const auto& descriptor : _operations)
    {
        graph.nodes.push_back(descriptor->operation()->buildNode());
        for(const auto& tensor : descriptor->operation()->getTensorDescriptors())
        {
            tensors.emplace(tensor->getData().uid, tensor->getData());
        }
    }
    for(const auto& entry : tensors)
    {
        graph.tensors.push_back(std::make_unique<TensorAttributesT>(entry.second));
    }
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(Graph::Pack(builder, &graph));
    _bytes = builder.Release();
    HipdnnBackendDescriptorImpl::finalize();
}

void GraphDescriptor::setAttribute(Name name, Tag, int64_t count, const void* values)
{
    for(int64_t index = 0; name == HIPDNN_ATTR_OPERATIONGRAPH_OPS && index < count; ++index)
    {
        const auto& descriptor = static_cast<const hipdnnBackendDescriptor_t*>(values)[index]->target;
        THROW_IF_FALSE(descriptor->operation() != nullptr && descriptor->isFinalized(),
                       HIPDNN_STATUS_BAD_PARAM_NOT_FINALIZED,
                       "not a finalized operation");
        _operations.push_back(descriptor);
    }
}

void GraphDescriptor::getAttribute(Name name, Tag, int64_t wanted, int64_t* count, void* out) const
{
    THROW_IF_TRUE(name != HIPDNN_ATTR_OPERATIONGRAPH_OPS, HIPDNN_STATUS_NOT_SUPPORTED, "graph");
    *count = static_cast<int64_t>(_operations.size());
    for(size_t index = 0; index < static_cast<size_t>(wanted); ++index)
    {
        static_cast<hipdnnBackendDescriptor_t*>(out)[index]
            = new HipdnnBackendDescriptor(_operations.at(index));
    }
}

} // namespace hipdnn_backend
