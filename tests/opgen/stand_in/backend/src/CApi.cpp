#include "descriptors/DescriptorFactory.hpp"
#include "descriptors/GraphDescriptor.hpp"

using namespace hipdnn_backend;

namespace
{

std::string lastError;

template <typename Action>
hipdnnStatus_t statusOf(const Action& action)
{
    try
    {
        action();
        return HIPDNN_STATUS_SUCCESS;
    }
    catch(const HipdnnException& error)
    {
        lastError = error.what();
        return error.getStatus();
    }
}

} // namespace

hipdnnBackendDescriptor_t standInCreate(hipdnnBackendDescriptorType_t type)
{
    hipdnnBackendDescriptor_t descriptor = nullptr;
    statusOf([&] { DescriptorFactory::create(type, &descriptor); });
    return descriptor;
}

void standInDestroy(hipdnnBackendDescriptor_t descriptor)
{
    delete descriptor;
}

hipdnnStatus_t standInFinalize(hipdnnBackendDescriptor_t descriptor)
{
    return statusOf([&] { descriptor->finalize(); });
}

hipdnnStatus_t standInSet(hipdnnBackendDescriptor_t descriptor,
                          hipdnnBackendAttributeName_t name,
                          hipdnnBackendAttributeType_t type,
                          int64_t count,
                          const void* values)
{
    return statusOf([&] { descriptor->setAttribute(name, type, count, values); });
}

hipdnnStatus_t standInGet(hipdnnBackendDescriptor_t descriptor,
                          hipdnnBackendAttributeName_t name,
                          hipdnnBackendAttributeType_t type,
                          int64_t requested,
                          int64_t* count,
                          void* values)
{
    return statusOf([&] { descriptor->getAttribute(name, type, requested, count, values); });
}

const void* standInSerializedGraph(hipdnnBackendDescriptor_t graph)
{
    return graph->asDescriptor<GraphDescriptor>()->getSerializedGraph().ptr;
}

hipdnnStatus_t standInReloadGraph(hipdnnBackendDescriptor_t source, hipdnnBackendDescriptor_t target)
{
    const auto bytes = source->asDescriptor<GraphDescriptor>()->getSerializedGraph();
    return statusOf([&] {
        target->asDescriptor<GraphDescriptor>()->deserializeGraph(
            static_cast<const uint8_t*>(bytes.ptr), bytes.size);
    });
}

const char* standInLastError(void)
{
    return lastError.c_str();
}
