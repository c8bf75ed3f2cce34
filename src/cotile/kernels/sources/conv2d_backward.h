// What the gradients of a convolution share. Tap r of row oh of y meets the row
// oh * stride_h + r * dilation_h - top of x. A negative dilation mirrors the filters.
#pragma once

#define GEOMETRY \
  int stride_h, int stride_w, int dilation_h, int dilation_w, int top, int left

// How deep a product goes when `rest` is left. Tensor cores take whole tiles.
#if ON_GPU
#define STEP(tile, rest) tile
#else
#define STEP(tile, rest) min(tile, rest)
#endif

// Runs a statement for each row of an image that `count` pixels from `first` on touch.
// Its `length` pixels start at (n, h, start), and are the tile's from `offset` on.
#define FOR_LINES(first, count, height, width, ...)                    \
  foreach l in cdiv(first + count, width) - first / width {            \
    line = first / width + l;                                          \
    n = line / height;                                                 \
    h = line % height;                                                 \
    start = max(first - line * width, 0);                              \
    length = min(first + count - line * width, width) - start;         \
    offset = line * width + start - first;                             \
    __VA_ARGS__                                                        \
  }

// Divisions are slow on a GPU, so a block locates each of its pixels once.
#define LOCATE(first, height, width)                                   \
  shared s32 [TILE_PIXELS] image, row, column;                         \
  apply i in [TILE_PIXELS] {                                           \
    image.at(i) = (first + i) / width / height;                        \
    row.at(i) = (first + i) / width % height;                          \
    column.at(i) = (first + i) % width;                                \
  }
