// Device memory. As in CUDA, a copy or a fill that overruns an allocation is refused.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "errors.h"
#include "streams.h"

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

namespace cotile {

// The live allocations, latest first. A list compiles much faster than a map.
class DeviceHeap {
 public:
  cudaError_t allocate(void** result, size_t bytes) {
    if (!result) return last_error = cudaErrorInvalidValue;
    *result = nullptr;
    if (!bytes) return cudaSuccess;
    constexpr size_t extra = sizeof(Block) + alignment;
    void* memory = bytes > SIZE_MAX - extra ? nullptr : std::calloc(bytes + extra, 1);
    if (!memory) return last_error = cudaErrorMemoryAllocation;
    uintptr_t start = (reinterpret_cast<uintptr_t>(memory) + extra) & -alignment;
    std::lock_guard lock(mutex_);
    blocks_ = new (memory) Block{blocks_, start, bytes};
    *result = reinterpret_cast<void*>(start);
    return cudaSuccess;
  }

  cudaError_t release(void* data) {
    std::lock_guard lock(mutex_);
    for (Block** link = &blocks_; *link; link = &(*link)->next)
      if ((*link)->start == reinterpret_cast<uintptr_t>(data)) {
        std::free(std::exchange(*link, (*link)->next));
        return cudaSuccess;
      }
    return data ? last_error = cudaErrorInvalidValue : cudaSuccess;
  }

  // Whether a range is null, or starts inside an allocation and ends beyond it.
  bool is_invalid(const void* data, size_t bytes) {
    std::lock_guard lock(mutex_);
    for (Block* block = blocks_; block; block = block->next) {
      size_t offset = reinterpret_cast<uintptr_t>(data) - block->start;
      if (offset <= block->bytes) return bytes > block->bytes - offset;
    }
    return !data;
  }

 private:
  static constexpr size_t alignment = 256;

  struct Block {
    Block* next;
    uintptr_t start;
    size_t bytes;
  };

  std::mutex mutex_;
  Block* blocks_ = nullptr;
};

inline DeviceHeap device_heap;

}  // namespace cotile

inline cudaError_t cudaMalloc(void** data, size_t bytes) {
  return cotile::device_heap.allocate(data, bytes);
}

template <class T>
cudaError_t cudaMalloc(T** data, size_t bytes) {
  return cudaMalloc((void**)data, bytes);
}

template <class T>
cudaError_t cudaMallocAsync(T** data, size_t bytes, cudaStream_t) {
  return cudaMalloc(data, bytes);
}

template <class T>
cudaError_t cudaMallocManaged(T** data, size_t bytes) {
  return cudaMalloc(data, bytes);
}

template <class T>
cudaError_t cudaMallocHost(T** data, size_t bytes) {
  return cudaMalloc(data, bytes);
}

inline cudaError_t cudaFree(void* data) { return cotile::device_heap.release(data); }
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t) { return cudaFree(data); }
inline cudaError_t cudaFreeHost(void* data) { return cudaFree(data); }

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  if (!bytes) return cudaSuccess;
  auto& heap = cotile::device_heap;
  if (heap.is_invalid(to, bytes) || heap.is_invalid(from, bytes))
    return cotile::last_error = cudaErrorInvalidValue;
  std::memmove(to, from, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                                   cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from,
                                size_t from_pitch, size_t width, size_t height,
                                cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch)
    return cotile::last_error = cudaErrorInvalidValue;
  cudaError_t status = cudaSuccess;
  for (size_t row = 0; row < height && !status; ++row)
    status = cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
                        static_cast<const char*>(from) + row * from_pitch, width, kind);
  return status;
}

inline cudaError_t cudaMemset(void* data, int byte, size_t bytes) {
  if (!bytes) return cudaSuccess;
  if (cotile::device_heap.is_invalid(data, bytes))
    return cotile::last_error = cudaErrorInvalidValue;
  std::memset(data, byte, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes,
                                   cudaStream_t = nullptr) {
  return cudaMemset(data, byte, bytes);
}
