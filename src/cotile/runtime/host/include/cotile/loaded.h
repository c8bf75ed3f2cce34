// The start of a host that cotile loads as a library, and then gives its kernels.
#pragma once

#include "../choreo.h"
#include "launch.h"

#define COTILE_THUNK

extern "C" {
const cotile::Kernel* cotile_kernels;
void cotile_flush() { cotile::flush_output(); }
}

static inline const cotile::Kernel& cotile_kernel(int position) {
  if (!cotile_kernels) cotile::fail("C++ can launch a kernel only while main() runs");
  return cotile_kernels[position];
}
