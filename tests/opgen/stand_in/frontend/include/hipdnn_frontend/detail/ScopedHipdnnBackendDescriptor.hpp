#pragma once

#include <hipdnn_backend.h>
#include <hipdnn_frontend/attributes/TensorAttributes.hpp>
#include <memory>
#include <type_traits>
#include <unordered_map>

namespace hipdnn_frontend::detail
{

class ScopedHipdnnBackendDescriptor
{
public:
    explicit ScopedHipdnnBackendDescriptor(hipdnnBackendDescriptor_t handle = nullptr)
        : _handle(handle, standInDestroy)
    {
    }
    explicit ScopedHipdnnBackendDescriptor(hipdnnBackendDescriptorType_t type)
        : ScopedHipdnnBackendDescriptor(standInCreate(type))
    {
    }

    bool valid() const { return _handle != nullptr; }
    hipdnnBackendDescriptor_t get() const { return _handle.get(); }

private:
    std::unique_ptr<HipdnnBackendDescriptor, void (*)(hipdnnBackendDescriptor_t)> _handle;
};

namespace stand_in
{

using Handle = hipdnnBackendDescriptor_t;
using Name = hipdnnBackendAttributeName_t;
using Tag = hipdnnBackendAttributeType_t;
using Label = const std::string&;
using Tensor = std::shared_ptr<graph::TensorAttributes>;
using Packed = std::unordered_map<int64_t, ScopedHipdnnBackendDescriptor>;
using Unpacked = std::unordered_map<int64_t, Tensor>;

inline Error errorOf(hipdnnStatus_t status, Label label)
{
    HIPDNN_RETURN_IF_TRUE(status != HIPDNN_STATUS_SUCCESS,
                          ErrorCode::HIPDNN_BACKEND_ERROR,
                          label + ": " + standInLastError());
    return {};
}

/// Whether `tag` describes a `T`. The C API would copy the bytes of anything.
template <typename T>
bool fits(Tag tag)
{
    switch(tag)
    {
    case HIPDNN_TYPE_BOOLEAN: return std::is_same_v<T, bool>;
    case HIPDNN_TYPE_CHAR: return std::is_same_v<T, char>;
    case HIPDNN_TYPE_FLOAT: return std::is_same_v<T, float>;
    case HIPDNN_TYPE_INT32: return std::is_same_v<T, int32_t>;
    case HIPDNN_TYPE_INT64: return std::is_same_v<T, int64_t>;
    case HIPDNN_TYPE_BACKEND_DESCRIPTOR: return std::is_same_v<T, Handle>;
    default: return std::is_enum_v<T> && std::is_convertible_v<T, int>;
    }
}

} // namespace stand_in

} // namespace hipdnn_frontend::detail
