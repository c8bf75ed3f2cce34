// The start of a host that holds its GPU kernels. The structures mirror
// `backends/gpu/host/abi.py`.
#pragma once

#include <mutex>
#include <string_view>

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

extern "C" {
using Connect = const char*(cotile::Link*, const char* path, const void* copier);
Connect cotile_cuda_connect, cotile_hip_connect;
}

namespace cotile {

// A vendor's `connect`, its name, and the variable that may name its driver.
struct Vendor {
  Connect* connect;
  const char *name, *variable;
};

// A copy that lasts, or null. A driver reads machine code in place, so it is aligned.
inline void* keep_code(std::string_view code) {
  if (code.empty()) return nullptr;
  return std::memcpy(new char[code.size()], code.data(), code.size());
}

// A program has one table for each target.
inline void* connect_driver(const Vendor& vendor, const char* target,
                            std::string_view copier) {
  static std::mutex mutex;
  static std::map<std::string, void*> tables;
  std::lock_guard lock(mutex);
  void*& table = tables[target];
  if (table) return table;
  const char* chosen = std::getenv(vendor.variable);
  Link link{};
  if (auto reason = vendor.connect(&link, chosen ? chosen : "", keep_code(copier)))
    fail(std::string("cannot use ") + vendor.name + "'s driver: " + reason);
  return table = link.driver;
}

// A kernel's `request`, which lasts as long as the program.
inline const Arg* new_request(void* driver, std::string_view binary, const char* text,
                              const char* target, int32_t chip, int32_t exact,
                              int64_t waits) {
#ifdef COTILE_STAND_IN
  waits = 1;  // The stand-in has no way to wait later.
#endif
  const Request request{driver, new Image{keep_code(binary), text, target, chip, exact},
                        nullptr, waits};
  return static_cast<Arg*>(std::memcpy(new Arg{}, &request, sizeof request));
}

#ifdef COTILE_STAND_IN
// Its streams mean nothing to a driver.
inline Arg scalar_argument(cudaStream_t) { return {}; }
#endif

}  // namespace cotile
