#pragma once

#include <hipdnn_flatbuffers_sdk/data_objects/graph_generated.h>
#include <hipdnn_test_sdk/utilities/TestableGraph.hpp>

namespace hipdnn_tests
{

hipdnn_flatbuffers_sdk::data_objects::GraphT lowerAndDeserialize(TestableGraphLowering& graph,
                                                                 hipdnnHandle_t handle);

} // namespace hipdnn_tests
