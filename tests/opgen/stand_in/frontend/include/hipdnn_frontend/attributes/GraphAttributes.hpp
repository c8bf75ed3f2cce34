#pragma once

#include <hipdnn_frontend/Types.hpp>

namespace hipdnn_frontend::graph
{

class GraphAttributes
{
public:
    DataType get_compute_data_type() const { return _compute; }
    DataType get_io_data_type() const { return _io; }
    GraphAttributes& set_compute_data_type(DataType type) { return _compute = type, *this; }
    GraphAttributes& set_io_data_type(DataType type) { return _io = type, *this; }

private:
    DataType _compute = DataType::NOT_SET;
    DataType _io = DataType::NOT_SET;
};

} // namespace hipdnn_frontend::graph
