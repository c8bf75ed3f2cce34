// A product whose operands may lie transposed in memory. With TRANSPOSED_A, `a` is
// [K, M] and not [M, K]. With TRANSPOSED_B, `b` is [N, K] and not [K, N].
#pragma once

// These put a pair of extents or indices in the order of memory.
#if TRANSPOSED_A
#define OF_A(m, k) k, m
#define A_ORDER col
#else
#define OF_A(m, k) m, k
#define A_ORDER row
#endif

#if TRANSPOSED_B
#define OF_B(k, n) n, k
#define B_ORDER row
#else
#define OF_B(k, n) k, n
#define B_ORDER col
#endif

// Copies tile (m, k) of a to a_tile, and tile (k, n) of b to b_tile. On a GPU, the
// compiler starts the copies of a loop ahead of their round.
#define LOAD_TILES(a, b, m, n, k)                                             \
  a_tile = dma.copy a.subspan(OF_A(TILE_M, TILE_K)).at(OF_A(m, k)) => shared; \
  b_tile = dma.copy b.subspan(OF_B(TILE_K, TILE_N)).at(OF_B(k, n)) => shared

// Adds their product to acc.
#define MULTIPLY_TILES(acc, a, b, m, n, k) \
  LOAD_TILES(a, b, m, n, k);               \
  mma.op.A_ORDER.B_ORDER acc, a_tile.data, b_tile.data
