#include "DescriptorAttributeUtils.hpp"
#include "DataTypeConversion.hpp"

namespace hipdnn_backend
{

namespace objects = hipdnn_flatbuffers_sdk::data_objects;
using Tensor = std::shared_ptr<TensorDescriptor>;

void stand_in::checkTag(hipdnnBackendAttributeType_t expected,
                        hipdnnBackendAttributeType_t tag,
                        size_t size,
                        const char* who)
{
    const bool isByte = expected == HIPDNN_TYPE_BOOLEAN || expected == HIPDNN_TYPE_CHAR;
    const bool isWide = expected == HIPDNN_TYPE_INT64 || expected == HIPDNN_TYPE_BACKEND_DESCRIPTOR;
    THROW_IF_TRUE(size != (isByte ? 1U : isWide ? 8U : 4U), HIPDNN_STATUS_INTERNAL_ERROR, who);
    THROW_IF_TRUE(tag != expected, HIPDNN_STATUS_BAD_PARAM, who);
}

void stand_in::checkSet(hipdnnBackendAttributeType_t expected, size_t size, bool many, SET_PARAMETERS)
{
    checkTag(expected, tag, size, who);
    THROW_IF_NULL(in, HIPDNN_STATUS_BAD_PARAM_NULL_POINTER, who);
    THROW_IF_FALSE(count == 1 || (many && count > 1), HIPDNN_STATUS_BAD_PARAM, who);
}

void stand_in::copyOut(
    const void* source, size_t length, size_t size, int64_t wanted, int64_t* count, void* out)
{
    THROW_IF_NULL(count, HIPDNN_STATUS_BAD_PARAM_NULL_POINTER, "no count");
    *count = static_cast<int64_t>(length);
    if(out != nullptr && wanted > 0 && length > 0)
    {
        *count = std::min(*count, wanted);
        std::memcpy(out, source, static_cast<size_t>(*count) * size);
    }
}

void setString(std::string& target, SET_PARAMETERS)
{
    stand_in::checkSet(HIPDNN_TYPE_CHAR, 1, true, SET_ARGUMENTS);
    target.assign(static_cast<const char*>(in), static_cast<size_t>(count));
}

void getString(const std::string& source, GET_PARAMETERS)
{
    stand_in::checkTag(HIPDNN_TYPE_CHAR, tag, 1, who);
    stand_in::copyOut(source.c_str(), source.size() + 1, 1, wanted, count, out);
}

void setDataType(objects::DataType& target, SET_PARAMETERS)
{
    hipdnnDataType_t type{};
    setScalar(type, HIPDNN_TYPE_DATA_TYPE, SET_ARGUMENTS);
    target = toSdkDataType(type);
}

void getDataType(objects::DataType source, GET_PARAMETERS)
{
    std::optional<hipdnnDataType_t> type;
    if(source != objects::DataType::UNSET)
    {
        type = fromSdkDataType(source);
    }
    getOptionalScalar<HIPDNN_TYPE_DATA_TYPE>(type, GET_ARGUMENTS);
}

void setPhase(objects::Phase& target, SET_PARAMETERS)
{
    hipdnnPhase_t phase{};
    setScalar(phase, HIPDNN_TYPE_PHASE, SET_ARGUMENTS);
    target = static_cast<objects::Phase>(phase);
}

void getPhase(objects::Phase source, GET_PARAMETERS)
{
    getScalar(static_cast<hipdnnPhase_t>(source), HIPDNN_TYPE_PHASE, GET_ARGUMENTS);
}

void getOperationType(hipdnnOperationType_ext_t source, GET_PARAMETERS)
{
    getScalar(source, HIPDNN_TYPE_OPERATION_TYPE_EXT, GET_ARGUMENTS);
}

void setTensorDescriptorArray(std::vector<Tensor>& target, std::vector<int64_t>& uids, SET_PARAMETERS)
{
    std::vector<hipdnnBackendDescriptor_t> handles;
    setScalarVector(handles, HIPDNN_TYPE_BACKEND_DESCRIPTOR, SET_ARGUMENTS);
    target.clear();
    uids.clear();
    for(const auto* handle : handles)
    {
        THROW_IF_NULL(handle, HIPDNN_STATUS_BAD_PARAM, who);
        THROW_IF_FALSE(handle->isFinalized(), HIPDNN_STATUS_BAD_PARAM_NOT_FINALIZED, who);
        target.push_back(handle->asDescriptor<TensorDescriptor>());
        uids.push_back(target.back()->getData().uid);
    }
}

void getTensorDescriptorArray(const std::vector<Tensor>& source, GET_PARAMETERS)
{
    stand_in::checkTag(HIPDNN_TYPE_BACKEND_DESCRIPTOR, tag, sizeof(void*), who);
    stand_in::copyOut(nullptr, source.size(), 0, 0, count, nullptr);
    for(int64_t index = 0; out != nullptr && index < std::min(wanted, *count); ++index)
    {
        static_cast<hipdnnBackendDescriptor_t*>(out)[index]
            = new HipdnnBackendDescriptor(source[static_cast<size_t>(index)]);
    }
}

void setTensorDescriptor(Tensor& target, int64_t& uid, SET_PARAMETERS)
{
    stand_in::checkSet(HIPDNN_TYPE_BACKEND_DESCRIPTOR, sizeof(void*), false, SET_ARGUMENTS);
    std::vector<Tensor> tensors;
    std::vector<int64_t> uids;
    setTensorDescriptorArray(tensors, uids, SET_ARGUMENTS);
    target = tensors[0];
    uid = uids[0];
}

void getTensorDescriptor(const Tensor& source, GET_PARAMETERS)
{
    THROW_IF_NULL(source, HIPDNN_STATUS_INTERNAL_ERROR, who);
    getTensorDescriptorArray({source}, GET_ARGUMENTS);
}

void setOptionalTensorDescriptor(Tensor& target, flatbuffers::Optional<int64_t>& uid, SET_PARAMETERS)
{
    int64_t value = 0;
    setTensorDescriptor(target, value, SET_ARGUMENTS);
    uid = value;
}

void getOptionalTensorDescriptor(const Tensor& source, GET_PARAMETERS)
{
    getTensorDescriptorArray(std::vector<Tensor>(source ? 1 : 0, source), GET_ARGUMENTS);
}

Tensor findTensorInMap(const std::unordered_map<int64_t, Tensor>& tensors, int64_t uid, const char* who)
{
    THROW_IF_TRUE(tensors.count(uid) == 0, HIPDNN_STATUS_INTERNAL_ERROR, who);
    return tensors.at(uid);
}

void TensorDescriptor::setAttribute(Name name, Tag tag, int64_t count, const void* in)
{
    const char* const who = "setting a tensor";
    switch(name)
    {
    case HIPDNN_ATTR_TENSOR_UNIQUE_ID:
        return setScalar(_data.uid, HIPDNN_TYPE_INT64, SET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_NAME_EXT:
        return setString(_data.name, SET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_DATA_TYPE:
        return setDataType(_data.data_type, SET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_DIMENSIONS:
        return setScalarVector(_data.dims, HIPDNN_TYPE_INT64, SET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_STRIDES:
        return setScalarVector(_data.strides, HIPDNN_TYPE_INT64, SET_ARGUMENTS);
    default:
        throw HipdnnException(HIPDNN_STATUS_NOT_SUPPORTED, who);
    }
}

void TensorDescriptor::getAttribute(Name name, Tag tag, int64_t wanted, int64_t* count, void* out) const
{
    const char* const who = "reading a tensor";
    switch(name)
    {
    case HIPDNN_ATTR_TENSOR_UNIQUE_ID:
        return getScalar(_data.uid, HIPDNN_TYPE_INT64, GET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_NAME_EXT:
        return getString(_data.name, GET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_DATA_TYPE:
        return getDataType(_data.data_type, GET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_DIMENSIONS:
        return getScalarVector(_data.dims, HIPDNN_TYPE_INT64, GET_ARGUMENTS);
    case HIPDNN_ATTR_TENSOR_STRIDES:
        return getScalarVector(_data.strides, HIPDNN_TYPE_INT64, GET_ARGUMENTS);
    default:
        throw HipdnnException(HIPDNN_STATUS_NOT_SUPPORTED, who);
    }
}

} // namespace hipdnn_backend
