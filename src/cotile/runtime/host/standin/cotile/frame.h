// A kernel's `call`, seen from C++. `Frame` mirrors `backends/cpu/lower/calls.py`.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>

#include <cotile/failure.h>

#include "target.h"
#include "vector_types.h"

// A block is one-dimensional: `threadIdx.x` counts through all its levels.
inline thread_local uint3 threadIdx, blockDim, blockIdx, gridDim;

namespace cotile {

// Who calls, and how to meet the block's other threads. Eight-byte slots follow it:
// one for the result, and then one for each argument.
struct Frame {
  void *call, *worker;
  int64_t thread, threads, block[3], grid[3];
  // Both are null unless the call converges. Nonzero means that the launch has failed.
  int32_t (*barrier)(void* call, void* worker, int32_t warp_only);
  int32_t (*shuffle)(void* call, void* worker, uint64_t* value, int32_t lane,
                     LaneMask mask);
};

// Make `frame` the call that this system thread runs.
inline void resume(Frame* frame) {
  const auto axes = [](const int64_t* n) { return make_uint3(n[0], n[1], n[2]); };
  running_call = frame;
  threadIdx = make_uint3(frame->thread, 0, 0);
  blockDim = make_uint3(frame->threads, 1, 1);
  blockIdx = axes(frame->block);
  gridDim = axes(frame->grid);
}

inline uint64_t* slots_of(Frame* frame) { return reinterpret_cast<uint64_t*>(frame + 1); }

template <class T>
T call_argument(Frame* frame, int position) {
  T value;
  std::memcpy(static_cast<void*>(&value), slots_of(frame) + 1 + position, sizeof value);
  return value;
}

template <class T>
void set_call_result(Frame* frame, T value) {
  std::memcpy(slots_of(frame), &value, sizeof value);
}

// Run a call. Gives null, or the reason why it failed.
template <class Body>
const char* run_call(Frame* frame, Body body) noexcept {
  static thread_local char reason[512];
  const char* outcome = reason;
  resume(frame);
  try {
    body();
    outcome = nullptr;
  } catch (const std::exception& error) {
    std::snprintf(reason, sizeof reason, "%s", error.what());
  } catch (...) {
    outcome = "it threw an exception";
  }
  running_call = nullptr;
  return outcome;
}

}  // namespace cotile
