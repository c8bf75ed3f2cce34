#include "model.h"

namespace cotile::engine {

std::string Type::name() const {
  if (is_cell) return cat({"var<", content().name(), ">"});
  if (is_pointer()) return cat({"ptr<", element->name, ", ", space, ">"});
  if (lanes) return cat({"vec<", element->name, ", ", std::to_string(lanes), ">"});
  return std::string(element->name);
}

const Ids& Op::group(Text name) const {
  static const Ids none;
  const OperandDecl* found = find(decl->operands, name);
  return found ? groups.at(found - decl->operands.data()) : none;
}

std::string Op::word(Text name) const {
  auto given = attributes.find(name);
  if (given == attributes.end()) {
    const AttrDecl* declared = find(decl->attributes, name);
    return std::string(declared ? declared->fallback : "");
  }
  const Attribute& attribute = given->second;
  if (attribute.items.empty()) return attribute.word;
  return cat({"i32 ", join(attribute.items, ", i32 ")});
}

std::int64_t Op::number(Text name) const {
  return parse_number<std::int64_t>(word(name)).value_or(0);
}

const Attribute& Function::attribute(Text key) const {
  static const Attribute none;
  auto given = attributes.find(key);
  return given == attributes.end() ? none : given->second;
}

}  // namespace cotile::engine
