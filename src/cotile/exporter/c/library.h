// The functions that every library has. The generated tables come before this file.
#pragma once

#include "arguments.h"
#include "dispatch.h"

static const cotile_options no_options;

int32_t PUBLIC(abi_version)(void) { return COTILE_ABI_VERSION; }

const char *PUBLIC(last_error)(void) { return latest_failure; }

const char *PUBLIC(cpu_variant)(void) {
  start_once();
  return machine.chosen < 0 ? NULL : variants[machine.chosen].name;
}

int32_t PUBLIC(get_num_threads)(void) {
  start_once();
  return __atomic_load_n(&machine.threads, __ATOMIC_RELAXED);
}

cotile_status PUBLIC(set_num_threads)(int32_t count) {
  if (count < 1 || count > MAX_THREADS)
    return refuse((Caller){NULL, &no_options}, misuse("bad-option", ""), -1,
                  "the thread count must be 1 to %d, not %d", MAX_THREADS, count);
  start_once();
  __atomic_store_n(&machine.threads, count, __ATOMIC_RELAXED);
  if (machine.runs_runtime) set_pool_size(count);
  return COTILE_OK;
}

void PUBLIC(free)(void *data) {
  if (data) release_buffer(data);
}

static cotile_status call_kernel(int32_t kernel, const cotile_value *args, int32_t count,
                                 cotile_value *result, const cotile_options *options) {
  Caller caller = {NULL, options ? options : &no_options};
  if (kernel < 0 || kernel >= KERNEL_COUNT)
    return refuse(caller, misuse("kernel-choice", "pass its position in the manifest"), -1,
                  "there is no kernel %d, as the library has %d", kernel, KERNEL_COUNT);
  caller.kernel = &kernels[kernel];
  const cotile_status status = check_arguments(caller, args, count, result);
  if (status) return status;
  // An entry may change its arguments.
  cotile_value own[count + 1];
  if (count) memcpy(own, args, count * sizeof *args);
  return dispatch(caller, own, result);
}

// `result` may be one of the arguments.
cotile_status PUBLIC(call)(int32_t kernel, const cotile_value *args, int32_t count,
                           cotile_value *result, const cotile_options *options) {
  cotile_value made = {0};
  const cotile_status status = call_kernel(kernel, args, count, result ? &made : NULL, options);
  if (result) *result = made;
  return status;
}
