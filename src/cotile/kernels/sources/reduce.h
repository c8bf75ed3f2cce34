// A reduction is FINISH of the COMBINE of each element's TERM, from START, in f32.
#pragma once

#define ITSELF(v) (v)
#define MAGNITUDE(v) __fabs(v)
#define SQUARE(v) ((v) * (v))
#define NONZERO(v) ((v) == 0.0f ? 1.0f : (v))

#define ADD(a, b) ((a) + (b))
#define MUL(a, b) ((a) * (b))
#define MIN(a, b) __min(a, b)
#define MAX(a, b) __max(a, b)

#define ROOT(v) __sqrt(v)
#define AVERAGE(v) ((v) / count)
