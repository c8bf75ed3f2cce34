// The host interface of .co programs. Every hybrid file sees it, included or not.
#pragma once

// Hosts count on these without including them.
#include <algorithm>
#include <cassert>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "cotile/platform.h"

#include "choreo/checks.h"
#include "choreo/spans.h"
#include "choreo/sparse.h"
#include "choreo/timing.h"
#include "choreo/types.h"
#include "choreo/verify.h"

#define __co_any__ __host__ __device__
#define __co_device__ __device__
#define __co_host__ __host__

namespace croq = choreo;
