// Choosing the variant that serves a call, and running it.
#pragma once

#include "machine.h"
#include "reports.h"

static const cotile_report wrong_processor = {
    .status = COTILE_UNSUPPORTED,
    .code = "unsupported-cpu",
    .hint = "export with a --cpu that this machine has; the library holds " HELD};

static bool answers_to(const Variant *variant, const char *target) {
  return !strcmp(target, variant->name) || !strcmp(target, variant->family);
}

static int first_called(const char *target) {
  for (int n = 0; n < VARIANT_COUNT; ++n)
    if (answers_to(&variants[n], target)) return n;
  return -1;
}

static void take_result(const Kernel *kernel, const cotile_value *given,
                        cotile_value *result) {
  if (kernel->result_rank == NO_RESULT) return;
  result->dtype = kernel->result_dtype;
  if (kernel->result_rank == SCALAR_RESULT) {
    memcpy(&result->data, &given->data, kernel->result_size);
    return;
  }
  result->data = given->data;
  result->rank = kernel->result_rank;
  uint64_t stride = kernel->result_size;
  for (int axis = result->rank; result->data && axis--; stride *= result->shape[axis]) {
    result->shape[axis] = given->shape[axis];
    result->byte_strides[axis] = stride;
  }
}

static cotile_status conclude(Caller caller, const Code *code, Call *call,
                              cotile_value *result) {
  pass_on_warnings(caller, code, call->warnings);
  if (call->failed) return pass_on(caller, code, &call->failure);
  take_result(caller.kernel, &call->result, result);
  return COTILE_OK;
}

static cotile_status run_on_processor(Caller caller, int named, cotile_value *args,
                                      cotile_value *result) {
  if (caller.options->stream || caller.options->gpu)
    return refuse(caller, misuse("bad-option", "leave it zero, or name a GPU target"), -1,
                  "the option '%s' does not apply to a CPU",
                  caller.options->stream ? "stream" : "gpu");
  if (named >= 0 && !machine.runs[named])
    return refuse(caller, wrong_processor, -1, "this machine cannot run %s code",
                  variants[named].name);
  if (named < 0 && machine.chosen < 0 && *machine.cpu_setting)
    return refuse(caller, wrong_processor, -1,
                  "COTILE_CPU is '%s', and the library has no such code that runs here",
                  machine.cpu_setting);
  if (named < 0 && machine.chosen < 0)
    return refuse(caller, wrong_processor, -1,
                  "this machine can run none of the library's code");
  const Code *code = &caller.kernel->codes[named < 0 ? machine.chosen : named];
  Call call;
  code->enter(&call, args);
  return conclude(caller, code, &call, result);
}

// Null, or why there is no driver. Threads that race here all use the first table.
static const char *connect_driver(Variant *variant, Link *link) {
  if ((link->driver = __atomic_load_n(&variant->driver, __ATOMIC_ACQUIRE))) return NULL;
  *link = (Link){0};
  const char *path = getenv(variant->vendor->variable);
  const char *reason = variant->vendor->connect(link, path ? path : "", variant->copier);
  void *known = NULL;
  if (!reason && !__atomic_compare_exchange_n(&variant->driver, &known, link->driver, false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    link->driver = known;
  return reason;
}

static void *allocate_result(Request *request, int64_t bytes) {
  const cotile_options *options = request->owner;
  return options->allocate(bytes, options->context);
}

// `args` has room for one more. A variant that the GPU cannot run has touched nothing.
static cotile_status run_on_device(Caller caller, const char *target, cotile_value *args,
                                   cotile_value *result) {
  // Calls that name no target stay with the first maker whose GPU ran one of them.
  static const Vendor *settled;
  const Vendor *usual = target ? NULL : __atomic_load_n(&settled, __ATOMIC_RELAXED);
  const cotile_options *options = caller.options;
  const Vendor *absent = NULL;
  const Code *refused = NULL;
  char missing[1024] = "";
  Call call;
  for (int n = 0; n < VARIANT_COUNT; ++n) {
    Variant *variant = &variants[n];
    const Vendor *vendor = variant->vendor;
    if (!vendor || vendor == absent || (usual && vendor != usual)) continue;
    if (target && !answers_to(variant, target)) continue;
    if (!machine.runs[n])
      return refuse(caller, wrong_processor, -1, "this CPU cannot run the host code");
    Link link;
    const char *reason = connect_driver(variant, &link);
    if (reason) {
      const size_t used = strlen(missing);
      snprintf(missing + used, sizeof missing - used, "%scannot use %s's driver: %s",
               used ? "; " : "", vendor->name, reason);
      absent = vendor;
      continue;
    }
    const Code *code = &caller.kernel->codes[n];
    const Request request = {
        .driver = link.driver,
        .image = code->image,
        .stream = options->stream,
        .waits = options->wait || (!options->stream && code->synchronous),
        .allocate_result = options->allocate ? allocate_result : NULL,
        .owner = options,
        .device = options->gpu};
    memcpy(&args[caller.kernel->param_count], &request, sizeof request);
    code->enter(&call, args);
    if (!call.failed && !target) __atomic_store_n(&settled, vendor, __ATOMIC_RELAXED);
    if (!call.failed || call.failure.site != WRONG_GPU)
      return conclude(caller, code, &call, result);
    refused = code;
  }
  if (refused) return conclude(caller, refused, &call, result);
  if (!absent) return run_on_processor(caller, -1, args, result);
  const cotile_report kind = {
      .status = COTILE_NO_DRIVER, .code = "no-driver", .hint = absent->hint};
  return refuse(caller, kind, -1, "%s", missing);
}

static cotile_status dispatch(Caller caller, cotile_value *args, cotile_value *result) {
  start_once();
  if (!__atomic_load_n(&machine.threads, __ATOMIC_RELAXED))
    return refuse(caller, misuse("bad-setting", "set it to a number of threads, or unset it"),
                  -1, "COTILE_NUM_THREADS is '%s', and may be 1 to %d",
                  machine.threads_setting, MAX_THREADS);
  const char *target = caller.options->target;
  if (!target)
    return variants[0].vendor || caller.options->stream || caller.options->gpu
               ? run_on_device(caller, NULL, args, result)
               : run_on_processor(caller, -1, args, result);
  const int first = first_called(target);
  if (first < 0) {
    const cotile_report kind = {.status = COTILE_UNSUPPORTED,
                                .code = "unknown-target",
                                .hint = "choose one of " HELD ", or export for it"};
    return refuse(caller, kind, -1, "the library has no code for '%s'", target);
  }
  if (variants[first].vendor) return run_on_device(caller, target, args, result);
  return run_on_processor(caller, strcmp(target, "cpu") ? first : -1, args, result);
}
