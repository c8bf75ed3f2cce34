#pragma once

#include <hipdnn_test_sdk/utilities/TestableGraph.hpp>

namespace hipdnn_tests
{

std::shared_ptr<TestableGraphLifting> liftGraph(TestableGraphLifting& graph, hipdnnHandle_t handle);
std::shared_ptr<TestableGraphLifting> liftGraphWithoutFinalization(TestableGraphLifting& graph);

} // namespace hipdnn_tests
