// Low IR in memory. Values and ops are numbered within their function.
#pragma once

#include <functional>
#include <map>

#include "tables.h"
#include "text.h"

namespace cotile::engine {

using Id = std::uint32_t;
using Ids = std::vector<Id>;
inline constexpr Id no_id = ~Id{0};

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

struct Type {
  const Scalar* element = scalars;  // Of a pointer, what it points to.
  int lanes = 0;                    // Zero unless it is a vector.
  Text space;                       // Empty unless it is a pointer.
  bool is_cell = false;             // The other fields then describe its content.

  bool operator==(const Type&) const = default;
  bool is_pointer() const { return !space.empty(); }
  Text kind() const { return is_pointer() || is_cell ? "ptr" : element->kind; }
  Type content() const { return {element, lanes, space, false}; }
  Type lane() const { return {element, 0, "", false}; }
  std::string name() const;
};

struct Value {
  Type type;
  Id op = no_id;        // Unless it is a result.
  std::string literal;  // Of a constant, in LLVM's spelling.
};

// A flag's `word` is 0 or 1, and a number's is in decimal. An empty list is `ints_`.
struct Attribute {
  AttrKind kind = AttrKind::ints_;
  std::string word;
  std::vector<std::string> items;

  bool is(AttrKind wanted) const {
    bool is_empty_list = kind == AttrKind::ints_ && items.empty();
    return kind == wanted || (is_empty_list && wanted == AttrKind::strs_);
  }
};
using Attributes = ByName<Attribute>;

struct Op {
  const OpDecl* decl = nullptr;
  std::vector<Ids> groups;
  Attributes attributes;  // Those that the text gives.
  Id result = no_id;
  Id parent = no_id;
  Ids arguments;  // Of its regions.
  std::vector<Ids> regions;
  Place place;
  bool is_live = false;

  const Ids& group(Text name) const;
  // An attribute as a word of LLVM text. It is empty if the op has no such attribute.
  std::string word(Text name) const;
  std::int64_t number(Text name) const;
};

struct Function {
  std::string name;
  std::optional<Type> result;
  Attributes attributes;
  Ids params;
  Ids body;
  std::vector<Value> values;
  std::vector<Op> ops;
  Place place;

  const Type& type(Id value) const { return values.at(value).type; }
  // An attribute that is not given has no word and no items.
  const Attribute& attribute(Text name) const;
};

struct Module {
  std::string name, triple, cpu, features, options;
  std::vector<Function> functions;
};

struct Constant {
  std::string name;
  Type type;
  std::int64_t least, most;
};

struct File {
  std::vector<Module> modules;
  std::vector<Constant> constants;
};

File read_file(Text text);
// Checks a function that has been read, and marks its live ops.
void verify(Function& function);
std::string print_module(const Module& module, Text triple, const Dialect& dialect,
                         const ByName<std::int64_t>& bound);

}  // namespace cotile::engine
