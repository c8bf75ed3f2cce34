#include "literals.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>

namespace cotile::engine {
namespace {

const Scalar* read_scalar(Line& line) {
  const Scalar* scalar = find(scalars, line.peek());
  if (!scalar) line.expected("a type of low IR");
  line.take();
  return scalar;
}

Type read_register_type(Line& line) {
  Text form = line.peek();
  Type type;
  if (form == "tensor") {
    fail(COTILE_ENGINE_INVALID_IR, line.place(),
         {"this is tile IR, and the engine reads what `--emit low-ir` writes"});
  }
  if (form != "vec" && form != "ptr" && form != "smem") {
    type.element = read_scalar(line);
    return type;
  }
  line.take();
  line.expect("<");
  type.element = read_scalar(line);
  line.expect(",");
  if (form == "vec") {
    std::int64_t lanes = line.integer();
    if (lanes < 1 || lanes > max_lanes) {
      line.refuse(
          {"a vector has 1 to ", std::to_string(max_lanes), " lanes, not ", std::to_string(lanes)});
    }
    type.lanes = static_cast<int>(lanes);
  } else if (form == "smem") {
    line.listed("[]", [&] { line.integer(); });
    type.space = "shared";
  } else {
    const Text* space = std::find(std::begin(spaces), std::end(spaces), line.peek());
    if (space == std::end(spaces)) line.expected("a memory space");
    line.take();
    type.space = *space;
  }
  line.expect(">");
  return type;
}

// A float of any width is written as the bits of an f64.
std::string read_float(Line& line) {
  Text token = line.peek();
  Text magnitude = token.substr(token.starts_with('-'));
  auto number = parse_number<double>(token);
  bool is_plain = number && is_digit(magnitude[0]);
  if (!is_plain && magnitude != "inf" && token != "nan") line.expected("a number");
  line.take();
  if (token == "nan") return "0x7FF8000000000000";
  char bits[19];
  std::snprintf(bits, sizeof bits, "0x%016" PRIX64, std::bit_cast<std::uint64_t>(*number));
  return bits;
}

std::string read_number(Line& line, const Scalar& type) {
  if (type.kind == "float") return read_float(line);
  Text token = line.peek();
  if (type.kind == "bool") {
    if (token != "true" && token != "false") line.expected("true or false");
    return std::string(line.take());
  }
  auto [least, most] = range_of(type);
  std::string digits;
  if (auto number = parse_number<std::uint64_t>(token)) {
    if (*number <= most) digits = std::to_string(*number);
  } else if (auto negative = parse_number<std::int64_t>(token)) {
    if (*negative >= least) digits = std::to_string(*negative);
  }
  if (digits.empty()) line.expected(cat({"a value of ", type.name}));
  line.take();
  return digits;
}

std::string read_lanes(Line& line, const Type& type) {
  std::vector<std::string> lanes;
  auto read_lane = [&] {
    lanes.push_back(cat({type.element->llvm, " ", read_number(line, *type.element)}));
  };
  if (line.peek() != "(") {
    read_lane();
  } else if (line.listed("()", read_lane); std::ssize(lanes) != type.lanes) {
    line.refuse({std::to_string(lanes.size()), " lanes are not a value of ", type.name()});
  }
  if (std::count(lanes.begin(), lanes.end(), lanes[0]) == std::ssize(lanes)) {
    return cat({"splat (", lanes[0], ")"});
  }
  return cat({"<", join(lanes), ">"});
}

Attribute read_literal(Line& line) {
  if (line.peek() == "true" || line.peek() == "false") {
    return {AttrKind::bool_, line.take() == "true" ? "1" : "0", {}};
  }
  if (line.peek().starts_with('"')) return {AttrKind::str_, line.string(), {}};
  if (line.peek() != "(") return {AttrKind::int_, std::to_string(line.integer()), {}};
  Attribute list;
  line.listed("()", [&] {
    if (list.items.empty() && line.peek().starts_with('"')) list.kind = AttrKind::strs_;
    bool is_text = list.kind == AttrKind::strs_;
    list.items.push_back(is_text ? line.string() : std::to_string(line.integer()));
  });
  return list;
}

}  // namespace

Range range_of(const Scalar& integer) {
  std::uint64_t ones = ~std::uint64_t{0} >> (64 - integer.bits);
  if (integer.kind != "int") return {0, ones};
  return {-static_cast<std::int64_t>(ones >> 1) - 1, ones >> 1};
}

// type = "var" "<" register-type ">" | register-type
Type read_type(Line& line) {
  if (!line.accept("var")) return read_register_type(line);
  line.expect("<");
  Type type = read_register_type(line);
  line.expect(">");
  type.is_cell = true;
  return type;
}

// constant = type (number | "(" number, ... ")")
Value read_constant(Line& line) {
  Type type = read_register_type(line);
  if (type.is_pointer()) {
    line.expect("0");
    return {type, no_id, "null"};
  }
  return {type, no_id, type.lanes ? read_lanes(line, type) : read_number(line, *type.element)};
}

// attributes = ["[" name "=" literal, ... "]"]
Attributes read_attributes(Line& line) {
  Attributes attributes;
  if (line.peek() != "[") return attributes;
  line.listed("[]", [&] {
    Text name = line.peek();
    if (name.empty() || is_digit(name[0]) || !is_spelled(name, ".")) line.expected("an attribute");
    line.take();
    line.expect("=");
    if (!attributes.emplace(name, read_literal(line)).second) {
      line.refuse({"an attribute is given twice"});
    }
  });
  return attributes;
}

}  // namespace cotile::engine
