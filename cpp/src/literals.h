// Reading the parts of a line that need no context: types, constants, attributes.
#pragma once

#include "model.h"
#include "tokens.h"

namespace cotile::engine {

struct Range {
  std::int64_t least;
  std::uint64_t most;
};

Range range_of(const Scalar& integer);
Type read_type(Line& line);
Value read_constant(Line& line);
Attributes read_attributes(Line& line);

}  // namespace cotile::engine
