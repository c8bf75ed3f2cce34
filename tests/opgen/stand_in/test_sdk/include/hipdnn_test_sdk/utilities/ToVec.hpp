#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace hipdnn_tests
{

template <std::size_t Length>
std::vector<int64_t> toVec(const std::array<int64_t, Length>& values)
{
    return {values.begin(), values.end()};
}

} // namespace hipdnn_tests
