// The checks that only a C caller needs. A kernel's entry makes all the others.
#pragma once

#include "reports.h"

static bool is_empty(const cotile_value *tensor) {
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->shape[axis] < 1) return true;
  return false;
}

static const int64_t size_limit = INT64_C(1) << 62;

// Strides of zero let a tensor have more elements than a kernel's indices can count.
static bool can_be_counted(const cotile_value *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (__builtin_mul_overflow(count, tensor->shape[axis], &count)) return false;
  return count <= size_limit;
}

static bool fits_in_memory(const cotile_value *tensor) {
  int64_t left = size_limit;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    int64_t reach;
    if (__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->byte_strides[axis], &reach) ||
        reach < -left || reach > left)
      return false;
    left -= llabs(reach);
  }
  return true;
}

static cotile_status check_tensor(Caller caller, int position, const cotile_value *tensor) {
  const char *name = caller.kernel->params[position].name;
  if (tensor->rank < 0)
    return refuse(caller, misuse("argument-rank", "count its axes"), position,
                  "argument '%s' has the negative rank %d", name, tensor->rank);
  // The entry refuses a rank above the limit before it looks at the extents.
  if (tensor->rank > MAX_RANK || is_empty(tensor)) return COTILE_OK;
  if (!tensor->data)
    return refuse(caller, misuse("argument-type", "pass a tensor that has data"), position,
                  "argument '%s' is a null pointer, and is not empty", name);
  if (!fits_in_memory(tensor))
    return refuse(caller, misuse("argument-strides", "check its shape and its strides"),
                  position, "argument '%s' spans more than 2^62 bytes", name);
  if (!can_be_counted(tensor))
    return refuse(caller, misuse("argument-shape", "check its shape"), position,
                  "argument '%s' has more than 2^62 elements", name);
  return COTILE_OK;
}

static cotile_status check_options(Caller caller) {
  const cotile_options *options = caller.options;
  const cotile_report bad = misuse("bad-option", "start from options that are all zero");
  for (size_t n = 0; n < sizeof options->reserved / sizeof *options->reserved; ++n)
    if (options->reserved[n])
      return refuse(caller, bad, -1, "reserved[%zu] of the options is not zero", n);
  if (options->gpu < 0)
    return refuse(caller, bad, -1, "the option 'gpu' is %d", options->gpu);
  return COTILE_OK;
}

static cotile_status check_arguments(Caller caller, const cotile_value *args, int32_t count,
                                     const cotile_value *result) {
  const Kernel *kernel = caller.kernel;
  const cotile_report bad = misuse("argument-count", "see the kernel in " LIBRARY ".h");
  if (count != kernel->param_count || (count && !args))
    return refuse(caller, bad, -1, "it takes %d arguments, but got %d", kernel->param_count,
                  args ? count : 0);
  if (kernel->result_rank != NO_RESULT && !result)
    return refuse(caller, bad, -1, "the place for its result is a null pointer");
  cotile_status status = check_options(caller);
  for (int n = 0; !status && n < count; ++n)
    if (kernel->params[n].is_tensor) status = check_tensor(caller, n, &args[n]);
  return status;
}
