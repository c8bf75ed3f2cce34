// Atomic updates and fences. Each update gives the value that it replaced.
#pragma once

#include <type_traits>

namespace cotile {

// The type of an operand, which converts to that of the address.
template <class T>
using Operand = typename std::enable_if<true, T>::type;

template <class T, class Change>
T update_atomically(T* address, Change change) {
  T old, next;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do next = change(old);
  while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED));
  return old;
}

}  // namespace cotile

#define COTILE_ATOMIC(name, result)                                           \
  template <class T>                                                          \
  T name(T* address, cotile::Operand<T> value) {                              \
    const auto change = [=]([[maybe_unused]] T old) { return T(result); };    \
    return cotile::update_atomically(address, change);                        \
  }

COTILE_ATOMIC(atomicAdd, old + value)
COTILE_ATOMIC(atomicSub, old - value)
COTILE_ATOMIC(atomicExch, value)
COTILE_ATOMIC(atomicMin, value < old ? value : old)
COTILE_ATOMIC(atomicMax, value > old ? value : old)
COTILE_ATOMIC(atomicAnd, old & value)
COTILE_ATOMIC(atomicOr, old | value)
COTILE_ATOMIC(atomicXor, old ^ value)
COTILE_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
COTILE_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef COTILE_ATOMIC

template <class T>
T atomicCAS(T* address, cotile::Operand<T> expected, cotile::Operand<T> value) {
  __atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_SEQ_CST,
                            __ATOMIC_SEQ_CST);
  return expected;
}

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
