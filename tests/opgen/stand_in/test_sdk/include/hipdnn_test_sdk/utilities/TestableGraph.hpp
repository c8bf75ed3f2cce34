#pragma once

#include <hipdnn_frontend.hpp>

namespace hipdnn_tests
{

class TestableGraphLowering : public hipdnn_frontend::graph::Graph
{
public:
    hipdnn_frontend::Error lowerInto(hipdnnBackendDescriptor_t desc);
};

class TestableGraphLifting : public TestableGraphLowering
{
public:
    hipdnn_frontend::Error liftFrom(hipdnnBackendDescriptor_t desc);
    const auto& getSubNodes() const { return _sub_nodes; }
};

} // namespace hipdnn_tests
