#pragma once

#include <HipdnnOperationType.h>
#include <hipdnn_frontend/node/Node.hpp>

namespace hipdnn_frontend::detail
{

[[nodiscard]] inline std::pair<std::shared_ptr<graph::INode>, Error> createNodeForType(
    hipdnnOperationType_ext_t type, [[maybe_unused]] const graph::GraphAttributes& graphAttrs)
{
    switch(type)
    {
    default:
        return {nullptr, {ErrorCode::HIPDNN_BACKEND_ERROR, "no such operation"}};
    }
}

} // namespace hipdnn_frontend::detail
