// Timing a piece of host code that launches kernels.
#pragma once

#include <algorithm>
#include <chrono>

#include "../cotile/platform.h"
#include "checks.h"

namespace choreo {

struct TimerOption {
  int warmup = 10;
  int repeat = 100;
  bool sync = true;  // Wait for the warm-up runs before the clock starts.
};

// The mean time of `work(args...)`, in milliseconds.
template <class Work, class... Args>
double timing(Work&& work, const TimerOption& option, Args&&... args) {
  using Clock = std::chrono::steady_clock;
  for (int run = 0; run < option.warmup; ++run) work(args...);
  if (option.sync) abend_true(cudaDeviceSynchronize());
  const int runs = std::max(option.repeat, 1);
  const auto start = Clock::now();
  for (int run = 0; run < runs; ++run) work(args...);
  abend_true(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count() / runs;
}

}  // namespace choreo
