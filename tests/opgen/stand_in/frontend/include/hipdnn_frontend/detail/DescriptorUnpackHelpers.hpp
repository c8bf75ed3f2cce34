#pragma once

#include <hipdnn_frontend/detail/ScopedHipdnnBackendDescriptor.hpp>

namespace hipdnn_frontend::detail
{

inline namespace unpacking
{

using namespace stand_in;

template <typename T>
Error receive(Handle desc, Name name, Tag tag, std::vector<T>& values, Label label)
{
    HIPDNN_RETURN_IF_FALSE(fits<T>(tag), ErrorCode::INVALID_VALUE, label + ": wrong C++ type");
    int64_t count = 0;
    HIPDNN_CHECK_ERROR(errorOf(standInGet(desc, name, tag, 0, &count, nullptr), label));
    // std::vector<bool> has no array to write to.
    const auto buffer = std::make_unique<T[]>(static_cast<size_t>(count));
    HIPDNN_CHECK_ERROR(errorOf(standInGet(desc, name, tag, count, &count, buffer.get()), label));
    values.assign(buffer.get(), buffer.get() + count);
    return {};
}

template <typename T>
Error getDescriptorAttrOptionalScalar(Handle desc, Name name, Tag tag, std::optional<T>& value, Label label)
{
    HIPDNN_RETURN_IF_FALSE(fits<T>(tag), ErrorCode::INVALID_VALUE, label + ": wrong C++ type");
    T read{};
    int64_t count = 0;
    HIPDNN_CHECK_ERROR(errorOf(standInGet(desc, name, tag, 1, &count, &read), label));
    value = count == 1 ? std::optional(read) : std::nullopt;
    return {};
}

template <typename T>
Error getDescriptorAttrScalar(Handle desc, Name name, Tag tag, T& value, Label label)
{
    std::optional<T> read;
    HIPDNN_CHECK_ERROR(getDescriptorAttrOptionalScalar(desc, name, tag, read, label));
    HIPDNN_RETURN_IF_FALSE(read, ErrorCode::ATTRIBUTE_NOT_SET, label);
    value = *read;
    return {};
}

inline Error getDescriptorAttrVec(Handle desc, Name name, std::vector<int64_t>& values, Label label)
{
    return receive(desc, name, HIPDNN_TYPE_INT64, values, label);
}

inline Error getDescriptorAttrString(Handle desc, Name name, std::string& text, Label label)
{
    std::vector<char> letters;
    HIPDNN_CHECK_ERROR(receive(desc, name, HIPDNN_TYPE_CHAR, letters, label));
    text = letters.data();
    return {};
}

[[nodiscard]] inline std::pair<DataType, Error> unpackGraphDataType(Handle desc, Name name, Label label)
{
    hipdnnDataType_t type{};
    const auto error = getDescriptorAttrScalar(desc, name, HIPDNN_TYPE_DATA_TYPE, type, label);
    return {fromHipdnnDataType(type).first, error};
}

inline Error unpackTensor(Handle desc, graph::TensorAttributes& tensor, Label label)
{
    int64_t uid = 0;
    std::string name;
    std::vector<int64_t> dims;
    std::vector<int64_t> strides;
    const auto type = unpackGraphDataType(desc, HIPDNN_ATTR_TENSOR_DATA_TYPE, label);
    HIPDNN_CHECK_ERROR(getDescriptorAttrScalar(desc, HIPDNN_ATTR_TENSOR_UNIQUE_ID, HIPDNN_TYPE_INT64, uid, label));
    HIPDNN_CHECK_ERROR(getDescriptorAttrString(desc, HIPDNN_ATTR_TENSOR_NAME_EXT, name, label));
    HIPDNN_CHECK_ERROR(getDescriptorAttrVec(desc, HIPDNN_ATTR_TENSOR_DIMENSIONS, dims, label));
    HIPDNN_CHECK_ERROR(getDescriptorAttrVec(desc, HIPDNN_ATTR_TENSOR_STRIDES, strides, label));
    tensor.set_uid(uid).set_name(name).set_data_type(type.first).set_dim(dims).set_stride(strides);
    return type.second;
}

inline Error unpackAndRegisterTensorArray(
    Handle desc, Name name, Unpacked& known, std::vector<Tensor>& tensors, Label label)
{
    std::vector<Handle> handles;
    HIPDNN_CHECK_ERROR(receive(desc, name, HIPDNN_TYPE_BACKEND_DESCRIPTOR, handles, label));
    for(const auto& owned : std::vector<ScopedHipdnnBackendDescriptor>(handles.begin(), handles.end()))
    {
        const auto tensor = std::make_shared<graph::TensorAttributes>();
        HIPDNN_CHECK_ERROR(unpackTensor(owned.get(), *tensor, label));
        tensors.push_back(known.emplace(tensor->get_uid(), tensor).first->second);
    }
    return {};
}

inline Error unpackOptionalTensor(Handle desc, Name name, Unpacked& known, Tensor& tensor, Label label)
{
    std::vector<Tensor> tensors;
    HIPDNN_CHECK_ERROR(unpackAndRegisterTensorArray(desc, name, known, tensors, label));
    tensor = tensors.empty() ? nullptr : tensors[0];
    return {};
}

inline Error unpackAndRegisterTensor(Handle desc, Name name, Unpacked& known, Tensor& tensor, Label label)
{
    HIPDNN_CHECK_ERROR(unpackOptionalTensor(desc, name, known, tensor, label));
    HIPDNN_RETURN_IF_FALSE(tensor, ErrorCode::ATTRIBUTE_NOT_SET, label);
    return {};
}

} // namespace unpacking

} // namespace hipdnn_frontend::detail
