#pragma once

#include <cstdint>
#include <hipdnn_frontend/attributes/GraphAttributes.hpp>
#include <vector>

namespace hipdnn_frontend::graph
{

class TensorAttributes
{
    using Shape = std::vector<int64_t>;

public:
    int64_t get_uid() const { return _uid; }
    const std::string& get_name() const { return _name; }
    DataType get_data_type() const { return _type; }
    const Shape& get_dim() const { return _dims; }
    const Shape& get_stride() const { return _strides; }
    TensorAttributes& set_uid(int64_t uid) { return _uid = uid, *this; }
    TensorAttributes& set_name(const std::string& name) { return _name = name, *this; }
    TensorAttributes& set_data_type(DataType type) { return _type = type, *this; }
    TensorAttributes& set_dim(const Shape& dims) { return _dims = dims, *this; }
    TensorAttributes& set_stride(const Shape& strides) { return _strides = strides, *this; }

    void fill_from_context(const GraphAttributes& graph)
    {
        _type = _type == DataType::NOT_SET ? graph.get_io_data_type() : _type;
    }

    bool logicallyEquals(const TensorAttributes& other) const
    {
        return _type == other._type && _dims == other._dims;
    }

    bool operator==(const TensorAttributes& other) const
    {
        return logicallyEquals(other) && _uid == other._uid && _strides == other._strides;
    }

private:
    int64_t _uid = 0;
    std::string _name;
    DataType _type = DataType::NOT_SET;
    Shape _dims;
    Shape _strides;
};

} // namespace hipdnn_frontend::graph
