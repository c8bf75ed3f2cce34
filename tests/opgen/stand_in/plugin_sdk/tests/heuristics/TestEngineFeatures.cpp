#include <gtest/gtest.h>
#include <hipdnn_plugin_sdk/heuristics/EngineFeatures.hpp>

#include <functional>
#include <set>

using namespace hipdnn_flatbuffers_sdk::data_objects;
using namespace hipdnn_plugin_sdk::heuristics::detail;

/// A graph of one node, whose tensors have these shapes and UIDs from 1.
template <typename Table>
GraphT single(const std::vector<std::vector<int64_t>>& shapes, Table table)
{
    GraphT graph;
    for(const auto& shape : shapes)
    {
        graph.tensors.push_back(std::make_unique<TensorAttributesT>());
        graph.tensors.back()->uid = static_cast<int64_t>(graph.tensors.size());
        graph.tensors.back()->dims = shape;
    }
    graph.nodes.push_back(std::make_unique<NodeT>());
    graph.nodes[0]->attributes.Set(std::move(table));
    return graph;
}

TEST(TestEngineFeatures, EachTypeIsEitherCountedOrListed)
{
    const std::vector<std::pair<std::function<GraphT()>, double>> cases = {
    };
    std::set<NodeAttributes> counted;
    for(const auto& each : cases)
    {
        const GraphT graph = each.first();
        flatbuffers::FlatBufferBuilder builder;
        builder.Finish(Graph::Pack(builder, &graph));
        const Graph& packed = *GetGraph(builder.GetBufferPointer());
        EXPECT_EQ(logicalFlops(packed, *packed.nodes()->Get(0), false), each.second);
        counted.insert(graph.nodes[0]->attributes.type);
    }
    for(const auto type : EnumValuesNodeAttributes())
    {
        EXPECT_EQ(hasCountingConvention(type), counted.count(type) == 1);
    }
}
