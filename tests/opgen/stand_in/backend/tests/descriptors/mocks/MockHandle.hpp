#pragma once

struct HipdnnHandle
{
};

namespace hipdnn_backend
{

struct MockHandle : HipdnnHandle
{
};

} // namespace hipdnn_backend
