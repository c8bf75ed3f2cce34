#pragma once

#include <hipdnn_frontend/attributes/GraphAttributes.hpp>
#include <hipdnn_frontend/node/Node.hpp>
#include <tuple>

namespace hipdnn_frontend::graph
{

class Graph
{
    static std::shared_ptr<TensorAttributes> outputTensor(const std::string& name)
    {
        auto tensor = std::make_shared<TensorAttributes>();
        tensor->set_name(name);
        return tensor;
    }

public:
    GraphAttributes graph_attributes;

    Graph& set_name(const std::string&) { return *this; }
    Graph& set_intermediate_data_type(DataType) { return *this; }
    Graph& set_io_data_type(DataType type) { return graph_attributes.set_io_data_type(type), *this; }
    Graph& set_compute_data_type(DataType type)
    {
        return graph_attributes.set_compute_data_type(type), *this;
    }

    detail::stand_in::Unpacked getTensorsByUid() const
    {
        INode::TensorSet tensors;
        detail::stand_in::Unpacked byUid;
        for(const auto& node : _sub_nodes)
        {
            node->gather_hipdnn_tensors(tensors);
        }
        for(const auto& tensor : tensors)
        {
            byUid[tensor->get_uid()] = tensor;
        }
        return byUid;
    }

protected:
    std::vector<std::shared_ptr<INode>> _sub_nodes;
};

} // namespace hipdnn_frontend::graph
