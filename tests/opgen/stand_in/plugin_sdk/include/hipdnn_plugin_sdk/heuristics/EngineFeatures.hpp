#pragma once

#include <algorithm>
#include <array>
#include <hipdnn_flatbuffers_sdk/data_objects/graph_generated.h>
#include <numeric>
#include <optional>

namespace hipdnn_plugin_sdk::heuristics::detail
{

using hipdnn_flatbuffers_sdk::data_objects::Graph;
using hipdnn_flatbuffers_sdk::data_objects::Node;
using hipdnn_flatbuffers_sdk::data_objects::NodeAttributes;
using hipdnn_flatbuffers_sdk::data_objects::TensorAttributes;

inline const TensorAttributes* tensor(const Graph& graph, int64_t uid)
{
    const auto& all = *graph.tensors();
    return *std::find_if(all.begin(), all.end(), [&](auto* each) { return each->uid() == uid; });
}

inline std::optional<double> perElement(const TensorAttributes* operand, double flops)
{
    return std::accumulate(operand->dims()->begin(), operand->dims()->end(), flops, [](double left, int64_t extent) {
        return left * static_cast<double>(extent);
    });
}

/// Finds only the overloads of nodeFlops above it.
template <typename Table>
std::optional<double> flopsOf(const Graph& graph, const Table* table)
{
    return nodeFlops(graph, *table);
}

inline constexpr std::array NO_COUNTING_CONVENTION{
    NodeAttributes::NONE,
    NodeAttributes::CustomOpAttributes,
};

inline bool hasCountingConvention(NodeAttributes type)
{
    return std::count(NO_COUNTING_CONVENTION.begin(), NO_COUNTING_CONVENTION.end(), type) == 0;
}

inline std::optional<double> logicalFlops([[maybe_unused]] const Graph& graph, const Node& node, bool)
{
    switch(node.attributes_type())
    {
    // Uncounted.
    default:
        return std::nullopt;
    }
}

} // namespace hipdnn_plugin_sdk::heuristics::detail
