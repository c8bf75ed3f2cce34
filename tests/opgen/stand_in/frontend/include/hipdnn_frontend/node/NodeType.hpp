#pragma once

namespace hipdnn_frontend::graph
{

enum class NodeType
{
    UNKNOWN = 0
};

} // namespace hipdnn_frontend::graph
