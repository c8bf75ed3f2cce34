// Between the arguments of a typed function and `cotile_value`. The library's own header
// comes before this file.
#pragma once

// A product that overflows is one that the checks refuse.
static inline int64_t cotile_times(int64_t x, int64_t y) {
  int64_t product;
  return __builtin_mul_overflow(x, y, &product) ? INT64_MAX : product;
}

static inline void cotile_put_tensor(cotile_value *value, int32_t dtype, int64_t size,
                                     int32_t rank, const void *data, const int64_t *shape,
                                     const int64_t *strides) {
  *value = (cotile_value){.data = (void *)data, .dtype = dtype, .rank = rank};
  int64_t dense = 1;
  for (int axis = rank; axis--; dense = cotile_times(dense, shape[axis])) {
    value->shape[axis] = shape[axis];
    // The stride of an axis with one element means nothing, and may be anything.
    const int64_t stride = strides && shape[axis] > 1 ? strides[axis] : dense;
    value->byte_strides[axis] = cotile_times(stride, size);
  }
}

#define cotile_put_scalar(value, scalar) \
  (*(value) = (cotile_value){0}, __builtin_memcpy(&(value)->data, &(scalar), sizeof(scalar)))

// The grid or the block of a lane kernel, as three arguments.
static inline void cotile_put_extents(cotile_value *values, const int64_t *extents,
                                      int64_t unstated) {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t extent = extents ? extents[axis] : unstated;
    cotile_put_scalar(&values[axis], extent);
  }
}
