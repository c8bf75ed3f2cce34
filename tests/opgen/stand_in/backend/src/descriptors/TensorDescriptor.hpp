#pragma once

#include "BackendDescriptor.hpp"
#include "IGraphOperation.hpp"

namespace hipdnn_backend
{

class TensorDescriptor : public HipdnnBackendDescriptorImpl<TensorDescriptor>
{
public:
    using Data = hipdnn_flatbuffers_sdk::data_objects::TensorAttributesT;

    explicit TensorDescriptor(Data data = {})
        : _data(std::move(data))
    {
    }

    static hipdnnBackendDescriptorType_t getStaticType() { return HIPDNN_BACKEND_TENSOR_DESCRIPTOR; }
    const Data& getData() const { return _data; }
    void setAttribute(Name name, Tag tag, int64_t count, const void* values) override;
    void getAttribute(Name name, Tag tag, int64_t wanted, int64_t* count, void* out) const override;

private:
    Data _data;
};

} // namespace hipdnn_backend
