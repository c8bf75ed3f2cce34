#include <gtest/gtest.h>
#include <hipdnn_plugin_sdk/heuristics/EngineFeatures.hpp>

TEST(TestEngineFeatures, ACustomOperationIsNotCounted)
{
    using namespace hipdnn_plugin_sdk::heuristics::detail;
    EXPECT_FALSE(hasCountingConvention(NodeAttributes::CustomOpAttributes));
}
