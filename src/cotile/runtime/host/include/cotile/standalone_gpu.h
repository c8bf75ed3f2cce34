// The start of a host that holds its GPU kernels. The structures mirror
// `backends/gpu/host/abi.py`.
#pragma once

#include "standalone.h"

namespace cotile {

struct Image {
  const void* binary;
  const char *text, *target;
  int32_t chip, exact;
  void* modules[64];
};

struct Request {
  void* driver;
  Image* image;
  void* stream;
  int64_t waits;
  void *allocate_result, *owner;
  int64_t device;
};

struct Link {
  void *driver, *stream;
  int32_t device, waits;
  int64_t restore;
  char reason[512];
};

}  // namespace cotile

extern "C" const char* cotile_cuda_connect(cotile::Link*, const char* path, const void* copier);

namespace cotile {

inline void* connect_driver() {
  const char* chosen = std::getenv("COTILE_CUDA_DRIVER");
  Link link{};
  if (auto reason = cotile_cuda_connect(&link, chosen ? chosen : "", nullptr))
    fail(std::string("cannot use NVIDIA's driver: ") + reason);
  return link.driver;
}

// A kernel's `request`, which lasts as long as the program.
inline const Arg* new_request(const char* cubin, size_t cubin_bytes, const char* ptx,
                              const char* target, int32_t chip, int32_t exact,
                              int64_t waits) {
  static void* const driver = connect_driver();
  // The driver reads a cubin in place, so it must be aligned.
  void* binary = cubin_bytes ? std::memcpy(new char[cubin_bytes], cubin, cubin_bytes) : 0;
  const Request request{driver, new Image{binary, ptx, target, chip, exact}, 0, waits};
  return static_cast<Arg*>(std::memcpy(new Arg{}, &request, sizeof request));
}

}  // namespace cotile
