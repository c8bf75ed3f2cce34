// The shapes of the rows in tables.h, which is generated from the Python declarations.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cotile::engine {

using Text = std::string_view;

template <class T>
struct Named {
  Text name;
  T value;
};
using Word = Named<Text>;

// The row of that name, or null.
template <class Rows>
auto find(const Rows& rows, Text name) -> decltype(&*std::begin(rows)) {
  for (const auto& row : rows) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

inline Text word_for(std::span<const Word> words, Text name, Text otherwise = "") {
  const Word* found = find(words, name);
  return found ? found->value : otherwise;
}

struct Scalar {
  Text name;
  Text kind;  // bool, int, uint or float.
  int bits;
  Text llvm;  // Empty where LLVM has no such type.
  Text extension;
  bool can_be_open;
};

enum class Constraint {
  bool_,
  index_,
  i32_,
  int_,
  scalar_,
  vector_,
  ptr_,
  var_,
  number_,
  register_,
  any_
};

struct OperandDecl {
  Text name;
  Constraint constraint;
  Text constraint_name;
  Text arity;  // Empty, "?" or "*".
};

enum class AttrKind { bool_, int_, str_, ints_, strs_ };

struct AttrDecl {
  Text name;
  AttrKind kind;
  bool required;
  Text fallback;
  std::span<const Text> choices;
};

enum class Relation { same, content, same_element, same_lanes, truth };

// It holds between the types of two slots: 0 is the result, then come operand groups.
struct TypeRule {
  Relation relation;
  unsigned first, second;
};

enum class Result { none, optional, required };
enum class Handler;

struct OpDecl {
  Text name;
  Handler handler;
  Result result;
  Constraint result_constraint;
  unsigned regions;
  bool has_effect;  // It stays though nothing uses it.
  bool terminator;
  std::span<const OperandDecl> operands;
  std::span<const AttrDecl> attributes;
  std::span<const TypeRule> rules;
  std::span<const Text> selectors;
  std::span<const Word> templates;  // By the words that the selectors give.
};

// A field of templates that is an attribute, with other words for some of its values.
struct Renaming {
  Text name;
  Text attribute;
  std::span<const Word> words;
};

// As `Dialect` in backends/llvm/spelling.py.
struct Dialect {
  Text name;
  std::span<const Word> pointers;
  Text stack, entry, convergent, tensor_map;
  std::span<const Word> limits, scopes, marks;
  std::span<const Text> trailer;
};

}  // namespace cotile::engine
