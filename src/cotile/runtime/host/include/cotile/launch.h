// Launching a kernel from C++. The structures mirror `backends/cpu/abi.py`.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "../choreo/spans.h"
#include "failure.h"

namespace cotile {

constexpr size_t max_rank = 12;
constexpr int32_t launch_failed = 1;

struct Arg {
  void* data;
  int32_t dtype, rank;
  int64_t read_only;
  int64_t extents[max_rank], strides[max_rank];
};

struct Report {
  Report* next;
  int32_t site, argument;
  char message[1024];
};

struct Call {
  int32_t failed, printed;
  void *worker, *allocations;
  Report* warnings;
  Arg result;
  Report failure;
};

// A kernel of any target.
struct Kernel {
  int32_t (*enter)(Call*, const Arg*);
  void (*report)(Call*);   // Prints the warnings and the failure of a finished call.
  void (*release)(void*);  // Frees a returned buffer.
  const void* request;     // On a GPU, an `Arg` that follows those of the parameters.
};

template <class T>
Arg scalar_argument(T value) {
  Arg arg{};
  std::memcpy(&arg.data, &value, sizeof value);
  return arg;
}

template <class T, size_t Rank>
Arg tensor_argument(const choreo::spanned_view<T, Rank>& view, int32_t dtype) {
  Arg arg{view.data(), dtype, Rank, 0, {}, {}};
  size_t stride = sizeof(T);
  for (size_t axis = Rank; axis--; stride *= arg.extents[axis]) {
    arg.extents[axis] = view.shape()[axis];
    arg.strides[axis] = stride;
  }
  if (!view.data() && stride) fail("a kernel was given a view of a null pointer");
  return arg;
}

// The whole call. A launch that fails ends the program.
inline Call run_kernel(const Kernel& kernel, std::initializer_list<Arg> args) {
  if (running_call) fail("a function that a kernel calls cannot launch another kernel");
  Call call;
  flush_output();
  std::vector<Arg> extended;
  if (kernel.request) {
    extended = args;
    std::memcpy(&extended.emplace_back(), kernel.request, sizeof(Arg));
  }
  int32_t status = kernel.enter(&call, kernel.request ? extended.data() : args.begin());
  if (status) kernel.report(&call);
  if (status & launch_failed) exit_failed();
  return call;
}

template <class T>
T run_for_scalar(const Kernel& kernel, std::initializer_list<Arg> args) {
  T value;
  const Call call = run_kernel(kernel, args);
  std::memcpy(static_cast<void*>(&value), &call.result.data, sizeof value);
  return value;
}

template <class T, size_t Rank>
choreo::spanned_data<T, Rank> run_for_tensor(const Kernel& kernel,
                                             std::initializer_list<Arg> args) {
  const Call call = run_kernel(kernel, args);
  choreo::mdspan<Rank> shape;
  for (size_t axis = 0; call.result.data && axis < Rank; ++axis)
    shape[axis] = call.result.extents[axis];
  return {call.result.data, shape, kernel.release};
}

}  // namespace cotile
