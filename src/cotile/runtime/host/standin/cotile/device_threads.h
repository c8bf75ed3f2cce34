// Barriers and shuffles, for functions that a kernel reaches by `call`.
#pragma once

#include <cstdint>
#include <cstring>

#include "frame.h"

namespace cotile {

inline Frame& caller() {
  if (!running_call) fail("host code cannot use a device's barriers or shuffles");
  return *running_call;
}

inline int lane() { return caller().thread % warpSize; }

// Other threads' calls run on this system thread until `meet` returns.
template <class Meet>
void converge(Meet meet) {
  Frame& frame = caller();
  if (!frame.barrier)
    fail("it reaches a barrier or a shuffle by a path that cotile could not follow");
  const bool failed = meet(frame);
  resume(&frame);
  if (failed) fail("the launch failed while it waited");
}

inline void barrier(bool warp_only) {
  converge([&](Frame& f) { return f.barrier(f.call, f.worker, warp_only); });
}

template <class T>
T shuffle(LaneMask mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 8 bytes");
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  converge([&](Frame& f) { return f.shuffle(f.call, f.worker, &bits, source, mask); });
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// The first lane of the caller's section, of `width` lanes.
inline int section(int width) {
  if (width < 1 || width > warpSize || width & (width - 1))
    fail("a shuffle's width must be a power of two up to " + std::to_string(warpSize) +
         ", not " + std::to_string(width));
  return lane() & -width;
}

// The lanes of `mask` that the caller's warp has.
inline LaneMask present(LaneMask mask) {
  const Frame& frame = caller();
  const int64_t lanes = frame.threads - (frame.thread - lane());
  return lanes < warpSize ? mask & ((LaneMask(1) << lanes) - 1) : mask;
}

}  // namespace cotile

inline void __syncthreads() { cotile::barrier(false); }
inline void __syncwarp(cotile::LaneMask mask = cotile::all_lanes) {
  cotile::shuffle(mask, 0, cotile::lane());
}
[[noreturn]] inline void __trap() { cotile::fail("it called __trap()"); }

template <class T>
T __shfl_sync(cotile::LaneMask mask, T value, int source, int width = warpSize) {
  return cotile::shuffle(mask, value, cotile::section(width) | (source & (width - 1)));
}

template <class T>
T __shfl_up_sync(cotile::LaneMask mask, T value, unsigned delta,
                 int width = warpSize) {
  const int lane = cotile::lane(), source = lane - delta % warpSize;
  return cotile::shuffle(mask, value, source < cotile::section(width) ? lane : source);
}

template <class T>
T __shfl_down_sync(cotile::LaneMask mask, T value, unsigned delta,
                   int width = warpSize) {
  const int lane = cotile::lane(), source = lane + delta % warpSize;
  const int end = cotile::section(width) + width;
  return cotile::shuffle(mask, value, source < end ? source : lane);
}

template <class T>
T __shfl_xor_sync(cotile::LaneMask mask, T value, int flipped, int width = warpSize) {
  const int lane = cotile::lane(), source = lane ^ (flipped & (warpSize - 1));
  const int end = cotile::section(width) + width;
  return cotile::shuffle(mask, value, source < end ? source : lane);
}

inline cotile::LaneMask __ballot_sync(cotile::LaneMask mask, int vote) {
  // A lane that is absent gives the caller's own value, which lacks that lane's bit.
  const cotile::LaneMask own = cotile::LaneMask(vote != 0) << cotile::lane();
  cotile::LaneMask votes = 0;
  for (cotile::LaneMask left = cotile::present(mask); left; left &= left - 1)
    votes |= cotile::shuffle(mask, own, __builtin_ctzll(left)) & left & -left;
  return votes;
}

inline int __any_sync(cotile::LaneMask mask, int vote) {
  return __ballot_sync(mask, vote) != 0;
}

inline int __all_sync(cotile::LaneMask mask, int vote) {
  return !__ballot_sync(mask, !vote);
}
