#pragma once

#include <hipdnn_frontend/attributes/TensorAttributes.hpp>
#include <memory>

namespace hipdnn_frontend::graph
{

template <typename Self>
class Attributes
{
    using Tensor = std::shared_ptr<TensorAttributes>;

public:
    std::string name;
    DataType compute_data_type = DataType::NOT_SET;

    const std::string& get_name() const { return name; }
    Self& set_name(const std::string& value) { return name = value, self(); }
    Self& set_compute_data_type(DataType value) { return compute_data_type = value, self(); }

    Error fill_from_context(const GraphAttributes& graph)
    {
        if(compute_data_type == DataType::NOT_SET)
        {
            compute_data_type = graph.get_compute_data_type();
        }
        for(const auto& tensor : ports())
        {
            tensor->fill_from_context(graph);
        }
        return {};
    }

    bool logicallyEquals(const Self& other) const
    {
        return ports().size() == other.ports().size() && self().logicallyEqualsImpl(other);
    }

    bool operator==(const Self& other) const
    {
        return ports().size() == other.ports().size() && self().strictEqualsImpl(other);
    }

    template <typename Map>
    static std::vector<Tensor> present(const Map& map, std::vector<Tensor> tensors = {})
    {
        for(const auto& entry : map)
        {
            tensors.insert(tensors.end(), entry.second ? 1 : 0, entry.second);
        }
        return tensors;
    }

    std::vector<Tensor> ports() const { return present(self().outputs, present(self().inputs)); }

protected:
    template <typename Key>
    Tensor getInput(Key key) const { return self().inputs.count(key) ? self().inputs.at(key) : nullptr; }
    template <typename Key>
    Tensor getOutput(Key key) const { return self().outputs.count(key) ? self().outputs.at(key) : nullptr; }
    template <typename Key>
    Self& setInput(Key key, Tensor&& tensor) { return self().inputs[key] = tensor, self(); }
    template <typename Key>
    Self& setOutput(Key key, Tensor&& tensor) { return self().outputs[key] = tensor, self(); }

private:
    Self& self() { return static_cast<Self&>(*this); }
    const Self& self() const { return static_cast<const Self&>(*this); }
};

} // namespace hipdnn_frontend::graph
