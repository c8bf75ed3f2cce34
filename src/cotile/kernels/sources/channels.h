// The two layouts of a batch as a matrix [M, N] with C channels. With CHANNELS_LAST a
// column is a channel. Otherwise the rows are planes, which cycle through the channels.
#pragma once

#if !CHANNELS_LAST
#define CHECK_CHANNELS() assert(M == M / max(C, 1) * C, "x has a row for each of the C channels of an image")
#elif FOLD
#define CHECK_CHANNELS() assert(N == SPOTS * C, "x has as many columns for each of the C channels")
#else
#define CHECK_CHANNELS() assert(N == C, "x has a column for each of the C channels")
#endif

// Element (r, i) of block (p, q), and its channel.
#define BAND cdiv(WORK, max(N, 1))
#define EACH_ELEMENT                                           \
  parallel {p, q} by [cdiv(M, BAND), cdiv(N, WORK)] : block \
    apply {r, i} in [min(BAND, M - p * BAND), min(WORK, N - q * WORK)]
#define ELEMENT at(p * BAND + r, q * WORK + i)

// Short rows may be folded into longer ones, in which a channel has several SPOTS: those
// of whole pixels in turn (FOLD 1), or those of its plane side by side (FOLD 2).
#if FOLD
#define COLUMNS N
#define SPOTS (N / max(C, 1))
#else
#define COLUMNS C
#define SPOTS 1
#endif
#if FOLD == 1
#define COLUMN_OF(channel, spot) ((spot) * C + (channel))
#else
#define COLUMN_OF(channel, spot) ((channel) * SPOTS + (spot))
#endif

// A channel's COUNT values are cut into PIECES, and `piece` has VALUES of them. A block
// takes one piece of one or more channels, and its threads or lanes go along memory.
#if CHANNELS_LAST
#define CHANNEL (q * WORK + i)
#define COUNT (M * SPOTS)
#define PIECES cdiv(M, LENGTH)
#define VALUES min(LENGTH, M - piece * LENGTH)
#define EACH_PIECE                                             \
  parallel {piece, q} by [PIECES, cdiv(COLUMNS, TILE)] : block \
    apply i in min(TILE, COLUMNS - q * TILE)
#define OWNER (q * TILE + i)
#define EACH_VALUE foreach j in VALUES
#define VALUE at(piece * LENGTH + j, OWNER)
#else
// A piece is up to LENGTH pixels: one of the PARTS of a plane, or a STACK of planes.
#define CHANNEL ((p * BAND + r) % C)
#define IMAGES (M / max(C, 1))
#define COUNT (IMAGES * N)
#define PARTS max(cdiv(N, LENGTH), 1)
#define STACK cdiv(LENGTH, N + 64)
#define PIECES (cdiv(IMAGES, STACK) * PARTS)
#define IMAGE (piece / PARTS * STACK)
#define PIXEL (piece % PARTS * LENGTH)
#define PLANES min(STACK, IMAGES - IMAGE)
#define PIXELS min(LENGTH, N - PIXEL)
#define VALUES (PLANES * PIXELS)
#define EACH_PIECE parallel {piece, q} by [PIECES, C] : block
#define OWNER q
#define EACH_VALUE apply {n, j} in [PLANES, PIXELS] : reorder
#define VALUE at((IMAGE + n) * C + q, PIXEL + j)
#endif

// THIS channel, in a launch that has a few steps to do for each.
#define EACH_CHANNEL \
  parallel q by cdiv(C, 1024) : block apply i in min(1024, C - q * 1024)
#define THIS (q * 1024 + i)
