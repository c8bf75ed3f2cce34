// Activations of an f32. Each may read its argument several times, so pass a variable.
// The formulas are PyTorch's: NaN stays, and those that multiply by x give NaN at -inf.
#pragma once

#define IDENTITY(x) (x)
#define RELU(x) __max(x, 0.0f)
#define RELU6(x) __min(RELU(x), 6.0f)
#define SIGMOID(x) __sigmoid(x)
#define TANH(x) __tanh(x)
#define HARDSIGMOID(x) (RELU6((x) + 3.0f) / 6.0f)
#define HARDSWISH(x) ((x) * HARDSIGMOID(x))

#define SWISH(x, beta) ((x) / (1.0f + __exp(-(beta) * (x))))
#define SILU(x) ((x) / (1.0f + __exp(-(x))))

#define NORMAL_CDF(x) (0.5f + 0.5f * __erf(0.70710678f * (x)))
#define GELU(x) ((x) * NORMAL_CDF(x))

// (1 + tanh(u)) / 2 is sigmoid(2u), and 2u is x times this.
#define GELU_TANH_BETA(x) (1.59576912f + 0.07135482f * (x) * (x))
#define GELU_TANH(x) SWISH(x, GELU_TANH_BETA(x))
