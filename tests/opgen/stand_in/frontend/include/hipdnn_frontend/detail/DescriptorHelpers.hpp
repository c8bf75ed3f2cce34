#pragma once

#include <hipdnn_frontend/detail/ScopedHipdnnBackendDescriptor.hpp>

namespace hipdnn_frontend::detail
{

inline namespace packing
{

using namespace stand_in;

template <typename T>
Error send(Handle desc, Name name, Tag tag, const T* values, size_t count, Label label)
{
    HIPDNN_RETURN_IF_FALSE(fits<T>(tag), ErrorCode::INVALID_VALUE, label + ": wrong C++ type");
    return errorOf(standInSet(desc, name, tag, static_cast<int64_t>(count), values), label);
}

template <typename T>
Error setDescriptorAttrScalar(Handle desc, Name name, Tag tag, const T& value, Label label)
{
    return send(desc, name, tag, &value, 1, label);
}

template <typename T>
Error setDescriptorAttrOptionalScalar(
    Handle desc, Name name, Tag tag, const std::optional<T>& value, Label label)
{
    return value ? send(desc, name, tag, &*value, 1, label) : Error{};
}

template <typename T>
Error setDescriptorAttrVec(Handle desc, Name name, Tag tag, const std::vector<T>& values, Label label)
{
    return send(desc, name, tag, values.data(), values.size(), label);
}

inline Error setDescriptorAttrString(Handle desc, Name name, const std::string& text, Label label)
{
    return send(desc, name, HIPDNN_TYPE_CHAR, text.data(), text.size(), label);
}

inline Error setDescriptorAttrDataType(Handle desc, Name name, DataType type, Label label)
{
    HIPDNN_RETURN_IF_TRUE(type == DataType::NOT_SET, ErrorCode::INVALID_VALUE, label);
    const auto value = static_cast<hipdnnDataType_t>(static_cast<int>(type) - 1);
    return send(desc, name, HIPDNN_TYPE_DATA_TYPE, &value, 1, label);
}

inline Error finalizeDescriptor(Handle desc, Label label)
{
    return errorOf(standInFinalize(desc), label);
}

inline Error packTensor(const graph::TensorAttributes& tensor, Packed& packed)
{
    const auto& label = tensor.get_name();
    auto* desc = packed.try_emplace(tensor.get_uid(), HIPDNN_BACKEND_TENSOR_DESCRIPTOR).first->second.get();
    for(const auto& error : {
            setDescriptorAttrScalar(desc, HIPDNN_ATTR_TENSOR_UNIQUE_ID, HIPDNN_TYPE_INT64, tensor.get_uid(), label),
            setDescriptorAttrString(desc, HIPDNN_ATTR_TENSOR_NAME_EXT, label, "tensor name"),
            setDescriptorAttrDataType(desc, HIPDNN_ATTR_TENSOR_DATA_TYPE, tensor.get_data_type(), label),
            setDescriptorAttrVec(desc, HIPDNN_ATTR_TENSOR_DIMENSIONS, HIPDNN_TYPE_INT64, tensor.get_dim(), label),
            setDescriptorAttrVec(desc, HIPDNN_ATTR_TENSOR_STRIDES, HIPDNN_TYPE_INT64, tensor.get_stride(), label),
        })
    {
        HIPDNN_CHECK_ERROR(error);
    }
    return finalizeDescriptor(desc, label);
}

inline Error ensureAndSetTensorArrayRef(
    Handle desc, Name name, const std::vector<Tensor>& tensors, Packed& packed, Label label)
{
    std::vector<Handle> handles;
    for(const auto& tensor : tensors)
    {
        HIPDNN_CHECK_ERROR(packTensor(*tensor, packed));
        handles.push_back(packed.at(tensor->get_uid()).get());
    }
    return setDescriptorAttrVec(desc, name, HIPDNN_TYPE_BACKEND_DESCRIPTOR, handles, label);
}

inline Error ensureAndSetTensorRef(Handle desc, Name name, const Tensor& tensor, Packed& packed, Label label)
{
    return ensureAndSetTensorArrayRef(desc, name, {tensor}, packed, label);
}

inline Error
    ensureAndSetOptionalTensorRef(Handle desc, Name name, const Tensor& tensor, Packed& packed, Label label)
{
    return tensor ? ensureAndSetTensorRef(desc, name, tensor, packed, label) : Error{};
}

} // namespace packing

} // namespace hipdnn_frontend::detail
