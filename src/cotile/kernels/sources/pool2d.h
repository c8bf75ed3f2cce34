// The maximum or the mean of each window of TAPS_H by TAPS_W elements. Padding is in no
// maximum, and counts as zeros in a mean.
#pragma once

#if MAXIMUM
#define NOTHING (-inf)
#define COMBINE(a, b) __max(a, b)
#else
#define NOTHING 0.0f
#define COMBINE(a, b) (a + b)
#endif

// Where the windows of an output row and column start.
#define TOP(p) ((p) * STRIDE_H - PAD_H)
#define LEFT(q) ((q) * STRIDE_W - PAD_W)

// How many taps along one axis lie in the image, or in the padding that is counted.
#define COUNT(start, taps, size, counted) \
  __to<f32>(min(__to<s32>(size + counted - start), taps) - max(__to<s32>(-counted - start), 0))

#if DIVISOR_GIVEN
#define DIVISOR_PARAMETER() , f32 divisor
#define FINISH(total, p, q) (total / divisor)
#elif MAXIMUM
#define DIVISOR_PARAMETER()
#define FINISH(total, p, q) total
#else
#define DIVISOR_PARAMETER()
#define FINISH(total, p, q) \
  (total / (COUNT(TOP(p), TAPS_H, H, COUNTED_H) * COUNT(LEFT(q), TAPS_W, W, COUNTED_W)))
#endif
