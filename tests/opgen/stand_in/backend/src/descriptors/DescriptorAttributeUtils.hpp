#pragma once

#include "HipdnnOperationType.h"
#include "TensorDescriptor.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

// The arguments that every setter, and every getter, ends with.
#define SET_PARAMETERS hipdnnBackendAttributeType_t tag, int64_t count, const void *in, const char *who
#define SET_ARGUMENTS tag, count, in, who
#define GET_PARAMETERS \
    hipdnnBackendAttributeType_t tag, int64_t wanted, int64_t *count, void *out, const char *who
#define GET_ARGUMENTS tag, wanted, count, out, who

namespace hipdnn_backend
{

namespace stand_in
{

/// Throws unless the tags are equal, and `size` is that of the values they stand for.
void checkTag(hipdnnBackendAttributeType_t expected,
              hipdnnBackendAttributeType_t tag,
              size_t size,
              const char* who);
void checkSet(hipdnnBackendAttributeType_t expected, size_t size, bool many, SET_PARAMETERS);
void copyOut(const void* source, size_t length, size_t size, int64_t wanted, int64_t* count, void* out);

} // namespace stand_in

template <typename T>
void setScalar(T& target, hipdnnBackendAttributeType_t expected, SET_PARAMETERS)
{
    stand_in::checkSet(expected, sizeof(T), false, SET_ARGUMENTS);
    std::memcpy(&target, in, sizeof(T));
}

template <typename T>
void getScalar(const T& source, hipdnnBackendAttributeType_t expected, GET_PARAMETERS)
{
    stand_in::checkTag(expected, tag, sizeof(T), who);
    stand_in::copyOut(&source, 1, sizeof(T), wanted, count, out);
}

template <typename T>
void setScalarVector(std::vector<T>& target, hipdnnBackendAttributeType_t expected, SET_PARAMETERS)
{
    stand_in::checkSet(expected, sizeof(T), true, SET_ARGUMENTS);
    target.assign(static_cast<const T*>(in), static_cast<const T*>(in) + count);
}

template <typename T>
void getScalarVector(const std::vector<T>& source, hipdnnBackendAttributeType_t expected, GET_PARAMETERS)
{
    stand_in::checkTag(expected, tag, sizeof(T), who);
    stand_in::copyOut(source.data(), source.size(), sizeof(T), wanted, count, out);
}

template <hipdnnBackendAttributeType_t Expected, typename T>
void setOptionalScalar(flatbuffers::Optional<T>& target, SET_PARAMETERS)
{
    T value{};
    setScalar(value, Expected, SET_ARGUMENTS);
    target = value;
}

template <hipdnnBackendAttributeType_t Expected, typename T>
void getOptionalScalar(const flatbuffers::Optional<T>& source, GET_PARAMETERS)
{
    stand_in::checkTag(Expected, tag, sizeof(T), who);
    stand_in::copyOut(source ? &*source : nullptr, source ? 1 : 0, sizeof(T), wanted, count, out);
}

void setString(std::string& target, SET_PARAMETERS);
void getString(const std::string& source, GET_PARAMETERS);
void setDataType(hipdnn_flatbuffers_sdk::data_objects::DataType& target, SET_PARAMETERS);
void getDataType(hipdnn_flatbuffers_sdk::data_objects::DataType source, GET_PARAMETERS);
void setPhase(hipdnn_flatbuffers_sdk::data_objects::Phase& target, SET_PARAMETERS);
void getPhase(hipdnn_flatbuffers_sdk::data_objects::Phase source, GET_PARAMETERS);
void getOperationType(hipdnnOperationType_ext_t source, GET_PARAMETERS);

void setTensorDescriptor(std::shared_ptr<TensorDescriptor>& target, int64_t& uid, SET_PARAMETERS);
void getTensorDescriptor(const std::shared_ptr<TensorDescriptor>& source, GET_PARAMETERS);
void setOptionalTensorDescriptor(std::shared_ptr<TensorDescriptor>& target,
                                 flatbuffers::Optional<int64_t>& uid,
                                 SET_PARAMETERS);
void getOptionalTensorDescriptor(const std::shared_ptr<TensorDescriptor>& source, GET_PARAMETERS);
void setTensorDescriptorArray(std::vector<std::shared_ptr<TensorDescriptor>>& target,
                              std::vector<int64_t>& uids,
                              SET_PARAMETERS);
void getTensorDescriptorArray(const std::vector<std::shared_ptr<TensorDescriptor>>& source,
                              GET_PARAMETERS);

std::shared_ptr<TensorDescriptor>
    findTensorInMap(const std::unordered_map<int64_t, std::shared_ptr<TensorDescriptor>>& tensors,
                    int64_t uid,
                    const char* who);

} // namespace hipdnn_backend
