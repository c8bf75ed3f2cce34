// The GPU that is stood in for. An AMD target defines both macros.
#pragma once

#include <cstdint>
#include <type_traits>

#ifndef COTILE_GFX
#define COTILE_GFX ""
#define COTILE_WAVE_SIZE 32
#endif

constexpr int warpSize = COTILE_WAVE_SIZE;

namespace cotile {

using LaneMask = std::conditional_t<warpSize == 64, uint64_t, uint32_t>;
constexpr LaneMask all_lanes = ~LaneMask(0);

}  // namespace cotile
