/* Calls a CPU kernel that was compiled from low IR, and linked to `cotile runtime`.
 *
 * The kernel, the runtime and this header must come from one version of cotile.
 */
#ifndef COTILE_KERNEL_H
#define COTILE_KERNEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { COTILE_KERNEL_MAX_RANK = 12, COTILE_KERNEL_FAILED = 1, COTILE_KERNEL_WARNED = 2 };

/* The `dtype` of a tensor. */
enum {
  COTILE_KERNEL_I1 = 0,
  COTILE_KERNEL_I8 = 4,
  COTILE_KERNEL_I16 = 5,
  COTILE_KERNEL_I32 = 6,
  COTILE_KERNEL_I64 = 7,
  COTILE_KERNEL_U8 = 12,
  COTILE_KERNEL_U16 = 13,
  COTILE_KERNEL_U32 = 14,
  COTILE_KERNEL_U64 = 15,
  COTILE_KERNEL_F16 = 16,
  COTILE_KERNEL_BF16 = 17,
  COTILE_KERNEL_F32 = 19,
  COTILE_KERNEL_F64 = 20,
  COTILE_KERNEL_F8E4M3 = 21,
  COTILE_KERNEL_F8E5M2 = 22,
  COTILE_KERNEL_F8E4M3FNUZ = 23,
  COTILE_KERNEL_F8E5M2FNUZ = 24
};

/* One for each parameter. A scalar lies at the start of `data`, in its own type. */
typedef struct cotile_kernel_arg {
  void* data;
  int32_t dtype, rank;
  int64_t read_only;
  int64_t extents[COTILE_KERNEL_MAX_RANK];
  int64_t strides[COTILE_KERNEL_MAX_RANK]; /* In bytes. */
} cotile_kernel_arg;

typedef struct cotile_kernel_report {
  struct cotile_kernel_report* next;
  int32_t site;
  int32_t argument; /* The position of a refused argument, or -1. */
  char message[1024];
} cotile_kernel_report;

/* The entry fills it. */
typedef struct cotile_kernel_call {
  int32_t failed, printed;
  void *worker, *allocations;
  cotile_kernel_report* warnings; /* A list. Pass each to `free`. */
  cotile_kernel_arg result;       /* Pass a returned tensor's `data` to `cotile_free`. */
  cotile_kernel_report failure;
} cotile_kernel_call;

/* Of the runtime library. Call `cotile_init` once, before any kernel. */
void cotile_init(int64_t threads);
void cotile_free(void* data);

/* The kernel. It gives a sum of COTILE_KERNEL_FAILED and COTILE_KERNEL_WARNED. */
int32_t cotile_entry(cotile_kernel_call* call, cotile_kernel_arg* args);

#ifdef __cplusplus
}
#endif

#endif
