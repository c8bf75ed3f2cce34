#pragma once

#include <hipdnn_frontend/detail/ScopedHipdnnBackendDescriptor.hpp>
#include <hipdnn_frontend/node/NodeType.hpp>
#include <unordered_set>

namespace hipdnn_frontend::graph
{

class INode
{
public:
    using Tensors = std::vector<std::shared_ptr<TensorAttributes>>;
    using TensorSet = std::unordered_set<std::shared_ptr<TensorAttributes>>;

    GraphAttributes graph_attributes;

    explicit INode(const GraphAttributes& graph)
        : graph_attributes(graph)
    {
    }
    INode(const INode&) = delete;
    virtual ~INode() = default;

    virtual NodeType getNodeType() const = 0;
    virtual Error pre_validate_node() const = 0;
    virtual Error infer_properties_node() = 0;
    virtual void gather_hipdnn_tensors(TensorSet&) const = 0;
    virtual Tensors getNodeInputTensorAttributes() const = 0;
    virtual Tensors getNodeOutputTensorAttributes() const = 0;
    virtual Error create_operation(detail::stand_in::Packed&,
                                   std::vector<detail::ScopedHipdnnBackendDescriptor>&) const = 0;
    virtual Error unpack_from_descriptor(hipdnnBackendDescriptor_t, detail::stand_in::Unpacked&) = 0;
};

/// Like hipDNN's, it knows of `inputs` and `outputs` but not of tensor arrays.
template <typename Self, NodeType Type>
class BaseNode : public INode
{
public:
    NodeType getNodeType() const override { return Type; }
    Tensors getNodeInputTensorAttributes() const override { return own().present(own().inputs); }
    Tensors getNodeOutputTensorAttributes() const override { return own().present(own().outputs); }

    void gather_hipdnn_tensors(TensorSet& tensors) const override
    {
        const auto ports = own().ports();
        tensors.insert(ports.begin(), ports.end());
    }

protected:
    using INode::INode;

private:
    const auto& own() const { return static_cast<const Self&>(*this).attributes; }
};

} // namespace hipdnn_frontend::graph
