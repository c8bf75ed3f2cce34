// The longer formulas of the pointwise modes, on f32.
#include "activations.h"

// A slope of 0 must clip -inf too, so it does not multiply.
#define LEAK(value, slope) ((slope) == 0 ? 0.0f : (slope) * (value))
#define CLIPPED_RELU(x, lower, upper, slope) \
  (x < lower ? lower + LEAK(x - lower, slope) : __min(x, upper))
#define RELU_GRADIENT(dy, x, lower, upper, slope) \
  (x <= lower ? LEAK(dy, slope) : x > upper ? 0.0f : dy)

#define SOFTPLUS(x, beta, threshold) \
  (beta * x > threshold ? x : __softplus(beta * x) / beta)
#define SOFTPLUS_SLOPE(x, threshold) ((x) > threshold ? 1.0f : __sigmoid(x))

// s * (1 - s) for s = sigmoid(x), in a form that stays accurate in both tails.
#define SQUARE(x) ((x) * (x))
#define DECAY(x) __exp(-__fabs(x))
#define SIGMOID_SLOPE(x) (DECAY(x) / SQUARE(1.0f + DECAY(x)))

// The slope of x * sigmoid(u), given x times the slope of u.
#define GATED_SLOPE(u, x_du) (__sigmoid(u) * (1.0f + (x_du) * (1.0f - __sigmoid(u))))
#define SILU_SLOPE(x) GATED_SLOPE(x, x)
#define GELU_TANH_SLOPE(x) \
  GATED_SLOPE(x * GELU_TANH_BETA(x), x * (1.59576912f + 0.21406445f * x * x))
#define GELU_SLOPE(x) (NORMAL_CDF(x) + 0.39894228f * x * __exp(-0.5f * x * x))
