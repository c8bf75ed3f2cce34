// What the generated part of a library says of its variants and kernels. The first five
// structures mirror `backends/cpu/abi.py` and `backends/gpu/host/abi.py`, and may change
// with them: only abi.h is public.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi.h"

typedef struct Report {
  struct Report *next;
  int32_t site, argument;
  char message[1024];
} Report;

typedef struct Call {
  int32_t failed, printed;
  void *worker, *allocations;
  Report *warnings;
  cotile_value result;
  Report failure;
} Call;

typedef struct Image {
  const void *binary;
  const char *text, *target;
  int32_t chip, exact;
  void *modules[64];
} Image;

typedef struct Request {
  void *driver;
  Image *image;
  void *stream;
  int64_t waits;
  void *(*allocate_result)(struct Request *, int64_t);
  const void *owner;
  int64_t device;
} Request;

typedef struct Link {
  void *driver, *stream;
  int32_t device, waits;
  int64_t restore;
  char reason[512];
} Link;

typedef int32_t Entry(Call *, cotile_value *);
typedef const char *Connect(Link *, const char *path, const void *copier);

// `variable` may name the driver's library.
typedef struct Vendor {
  const char *name, *variable, *hint;
  Connect *connect;
} Vendor;

// The bits that `cpuid` must give in a register, which counts from eax to edx.
typedef struct Feature {
  uint32_t leaf, subleaf, reg, bits;
} Feature;

// An instruction set, or a GPU target. Each family lists its best first.
typedef struct Variant {
  const char *name, *family;
  const Feature *features;  // It ends with one that has no bits.
  uint32_t saved_state;     // The bits of XCR0 that the system must have set.
  const Vendor *vendor;     // Null for a CPU.
  const void *copier;
  void *driver;  // Set once it is connected.
} Variant;

typedef struct Code {
  Entry *enter;
  const cotile_report *sites;
  Image *image;
  bool synchronous;
} Code;

typedef struct Place {
  const char *file;
  int32_t line, column;
} Place;

typedef struct Param {
  const char *name;
  bool is_tensor;
  Place place;
} Param;

typedef struct Kernel {
  const char *name;
  Place place;
  int32_t param_count;
  const Param *params;
  int32_t result_rank;  // Of a returned tensor, or else SCALAR_RESULT or NO_RESULT.
  int32_t result_dtype, result_size;
  const Code *codes;  // One for each variant.
} Kernel;

enum { SCALAR_RESULT = -1, NO_RESULT = -2 };

// The runtime library, under names that no other library has.
#define PRIVATE(name) __asm__(LIBRARY "_private." name)
void init_runtime(int64_t threads) PRIVATE("cotile_init");
void set_pool_size(int64_t threads) PRIVATE("cotile_set_threads");
void release_buffer(void *data) PRIVATE("cotile_free");
