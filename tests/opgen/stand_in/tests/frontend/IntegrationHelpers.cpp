#include <hipdnn_frontend/detail/DescriptorHelpers.hpp>
#include <hipdnn_frontend/detail/DescriptorUnpackHelpers.hpp>
#include <hipdnn_frontend/detail/OperationUnpacker.hpp>
#include <hipdnn_test_sdk/utilities/LiftingTestHelpers.hpp>
#include <hipdnn_test_sdk/utilities/LoweringTestHelpers.hpp>

#include <gtest/gtest.h>

namespace hipdnn_tests
{

using namespace hipdnn_frontend;
using namespace hipdnn_frontend::detail;

Error TestableGraphLowering::lowerInto(Handle desc)
{
    Packed tensors;
    std::vector<ScopedHipdnnBackendDescriptor> operations;
    std::vector<Handle> handles;
    for(const auto& node : _sub_nodes)
    {
        HIPDNN_CHECK_ERROR(node->pre_validate_node());
        HIPDNN_CHECK_ERROR(node->infer_properties_node());
        HIPDNN_CHECK_ERROR(node->create_operation(tensors, operations));
        handles.push_back(operations.back().get());
    }
    for(const auto& entry : tensors)
    {
        HIPDNN_RETURN_IF_FALSE(
            getTensorsByUid().count(entry.first), ErrorCode::INVALID_VALUE, "unreported tensor");
    }
    HIPDNN_CHECK_ERROR(setDescriptorAttrVec(
        desc, HIPDNN_ATTR_OPERATIONGRAPH_OPS, HIPDNN_TYPE_BACKEND_DESCRIPTOR, handles, "graph"));
    return finalizeDescriptor(desc, "graph");
}

Error TestableGraphLifting::liftFrom(Handle desc)
{
    Unpacked tensors;
    std::vector<Handle> handles;
    HIPDNN_CHECK_ERROR(receive(
        desc, HIPDNN_ATTR_OPERATIONGRAPH_OPS, HIPDNN_TYPE_BACKEND_DESCRIPTOR, handles, "graph"));
    for(const auto& owned : std::vector<ScopedHipdnnBackendDescriptor>(handles.begin(), handles.end()))
    {
        hipdnnOperationType_ext_t type{};
        HIPDNN_CHECK_ERROR(getDescriptorAttrScalar(
            owned.get(), HIPDNN_ATTR_OPERATION_TYPE_EXT, HIPDNN_TYPE_OPERATION_TYPE_EXT, type, "type"));
        const auto [node, error] = createNodeForType(type, graph_attributes);
        HIPDNN_CHECK_ERROR(error);
        HIPDNN_CHECK_ERROR(node->unpack_from_descriptor(owned.get(), tensors));
        _sub_nodes.push_back(node);
    }
    return {};
}

namespace
{

bool succeeds(const Error& error)
{
    EXPECT_FALSE(error.is_bad()) << error.err_msg;
    return !error.is_bad();
}

std::shared_ptr<TestableGraphLifting> lift(TestableGraphLifting& graph, bool throughBytes)
{
    const ScopedHipdnnBackendDescriptor lowered(HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    const ScopedHipdnnBackendDescriptor loaded(HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    auto lifted = std::make_shared<TestableGraphLifting>();
    const bool works = succeeds(graph.lowerInto(lowered.get()))
                       && succeeds(errorOf(standInReloadGraph(lowered.get(), loaded.get()), "graph"))
                       && succeeds(lifted->liftFrom(throughBytes ? loaded.get() : lowered.get()));
    return works ? lifted : nullptr;
}

} // namespace

hipdnn_flatbuffers_sdk::data_objects::GraphT lowerAndDeserialize(TestableGraphLowering& graph, hipdnnHandle_t)
{
    hipdnn_flatbuffers_sdk::data_objects::GraphT result;
    const ScopedHipdnnBackendDescriptor lowered(HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if(succeeds(graph.lowerInto(lowered.get())))
    {
        hipdnn_flatbuffers_sdk::data_objects::GetGraph(standInSerializedGraph(lowered.get()))
            ->UnPackTo(&result);
    }
    return result;
}

std::shared_ptr<TestableGraphLifting> liftGraph(TestableGraphLifting& graph, hipdnnHandle_t)
{
    return lift(graph, false);
}

std::shared_ptr<TestableGraphLifting> liftGraphWithoutFinalization(TestableGraphLifting& graph)
{
    return lift(graph, true);
}

} // namespace hipdnn_tests
