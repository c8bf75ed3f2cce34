// How types, names and the ops of the tables are written in LLVM text.
#pragma once

#include "model.h"

namespace cotile::engine {

// `place` is for the error about a type that LLVM lacks.
std::string spell_type(const Type& type, const Dialect& dialect, Place place);
std::string spell_symbol(Text name);

// The op's lines. `names` are those of its result, and of its operands in order.
std::string fill_template(const Function& function, const Op& op, const Dialect& dialect,
                          const std::vector<std::string>& names);

}  // namespace cotile::engine
