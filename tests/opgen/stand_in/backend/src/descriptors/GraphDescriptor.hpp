#pragma once

#include "TensorDescriptor.hpp"

namespace hipdnn_backend
{

class GraphDescriptor : public HipdnnBackendDescriptorImpl<GraphDescriptor>
{
public:
    struct Bytes
    {
        const void* ptr;
        size_t size;
    };

    static hipdnnBackendDescriptorType_t getStaticType()
    {
        return HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
    }
    void setAttribute(Name name, Tag tag, int64_t count, const void* values) override;
    void getAttribute(Name name, Tag tag, int64_t wanted, int64_t* count, void* out) const override;
    void finalize() override;
    Bytes getSerializedGraph() const { return {_bytes.data(), _bytes.size()}; }

    /// Rebuilds every operation from its node, so serializing again exercises `fromNode`.
    void deserializeGraph(const uint8_t* bytes, size_t size);

private:
    std::vector<std::shared_ptr<IBackendDescriptor>> _operations;
    flatbuffers::DetachedBuffer _bytes;
};

} // namespace hipdnn_backend
