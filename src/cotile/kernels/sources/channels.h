// The two layouts of a batch as a matrix [M, N] with C channels. With CHANNELS_LAST a
// column is a channel. Otherwise the rows are planes, which cycle through the channels.
#pragma once

// Element (r, i) of block (p, q), and its channel.
#define BAND cdiv(WORK, max(N, 1))
#define EACH_ELEMENT                                           \
  parallel {p, q} by [cdiv(M, BAND), cdiv(N, WORK)] : block \
    apply {r, i} in [min(BAND, M - p * BAND), min(WORK, N - q * WORK)]
#define ELEMENT at(p * BAND + r, q * WORK + i)

// A channel's COUNT values are cut into pieces of LENGTH. A block takes one piece of
// one or more channels, and its threads or lanes go along memory.
#define PIECES cdiv(COUNT, LENGTH)
#define VALUES min(LENGTH, COUNT - piece * LENGTH)
#define NUMBER (piece * LENGTH + j)

#if CHANNELS_LAST
#define CHANNEL (q * WORK + i)
#define COUNT M
#define EACH_PIECE                                           \
  parallel {piece, q} by [PIECES, cdiv(C, TILE)] : block \
    apply i in min(TILE, C - q * TILE)
#define OWNER (q * TILE + i)
#define EACH_VALUE foreach j in VALUES
#define VALUE at(NUMBER, OWNER)
#else
#define CHANNEL ((p * BAND + r) % C)
#define COUNT (M / max(C, 1) * N)
#define EACH_PIECE parallel {piece, q} by [PIECES, C] : block
#define OWNER q
#define EACH_VALUE apply j in VALUES : reorder
#define VALUE at(NUMBER / N * C + q, NUMBER % N)
#endif

// Channel c of a launch that has a few steps to do for each.
#define EACH_CHANNEL \
  parallel q by cdiv(C, 1024) : block apply i in min(1024, C - q * 1024)
#define THIS (q * 1024 + i)
