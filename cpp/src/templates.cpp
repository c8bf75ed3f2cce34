// The twins of `FACTS` and `FIELDS` in backends/llvm/table.py. One that is added there
// fails the build here until its `case` is written.
#include "templates.h"

#include <algorithm>

namespace cotile::engine {
namespace {

constexpr Text slots = "rabcd", type_slots = "RABCD";

std::string conversion(const Scalar& source, const Scalar& target) {
  bool from_float = source.kind == "float";
  if (&source == &target) return "same";
  if (from_float != (target.kind == "float") || target.kind == "bool") {
    return cat({source.kind, " ", target.kind});
  }
  if (source.bits == target.bits) {
    return from_float ? cat({source.name, " ", target.name}) : "same";
  }
  return cat({source.kind, target.bits > source.bits ? " wider" : " narrower"});
}

std::string size_of(const Scalar& scalar) { return std::to_string((scalar.bits + 7) / 8); }

class Filler {
 public:
  Filler(const Function& function, const Op& op, const Dialect& dialect,
         const std::vector<std::string>& names)
      : function_(function), op_(op), dialect_(dialect), names_(names), values_{op.result} {
    for (const Ids& group : op.groups) {
      values_.insert(values_.end(), group.begin(), group.end());
    }
  }

  std::string text() const {
    std::string text = "  ";
    Text rest = choose();
    while (!rest.empty()) {
      char c = rest[0];
      rest.remove_prefix(1);
      std::size_t length = 0;
      while (c == '$' && length < rest.size() && is_letter(rest[length])) ++length;
      if (length) {
        text += field(rest.substr(0, length));
        rest.remove_prefix(length);
      } else {
        text += c == '\n' ? Text("\n  ") : Text(&c, 1);
      }
    }
    return text;
  }

 private:
  static bool is_letter(char c) { return is_spelled(Text(&c, 1)) && !is_digit(c); }

  [[noreturn]] void refuse(Pieces reason) const {
    fail(COTILE_ENGINE_INVALID_IR, op_.place, {"'", op_.decl->name, cat(reason)});
  }

  const Type& slot(std::size_t n) const {
    if (n >= values_.size() || values_[n] == no_id) refuse({"' has too few operands"});
    return function_.type(values_[n]);
  }
  const Type& result() const { return slot(0); }
  const Type& first() const { return slot(1); }
  const Type& operand(Text name) const { return function_.type(op_.group(name).at(0)); }
  // What a load gives, or what a store takes.
  const Type& accessed() const { return op_.result == no_id ? operand("value") : result(); }
  std::string spell(const Type& type) const { return spell_type(type, dialect_, op_.place); }

  Text choose() const {
    std::vector<std::string> words;
    for (Text name : op_.decl->selectors) {
      const auto* known = find(facts, name);
      words.push_back(known ? fact(known->value) : op_.word(name));
    }
    std::string key = join(words, " ");
    const Word* found = find(op_.decl->templates, key);
    if (!found) refuse({" ", shown(key), "' has no LLVM form: lower and legalise first"});
    return found->value;
  }

  std::string fact(Fact fact) const {
    switch (fact) {
      case Fact::operand_kind_: return std::string(first().kind());
      case Fact::result_kind_: return std::string(result().kind());
      case Fact::conversion_: return conversion(*first().element, *result().element);
      case Fact::reinterpretation_:
        return cat(
            {first().is_pointer() ? "ptr " : "bits ", result().is_pointer() ? "ptr" : "bits"});
      case Fact::access_:
        if (!op_.groups.back().empty()) return "masked";
        return op_.number("atomic") ? "atomic" : "plain";
    }
    return "";
  }

  std::string field(Text name) const {
    if (const auto* known = find(fields, name)) return computed(known->value);
    if (name.size() == 1) {
      if (std::size_t n = slots.find(name); n != Text::npos) {
        if (n) slot(n);
        return names_[n];
      }
      if (std::size_t n = type_slots.find(name); n != Text::npos) return spell(slot(n));
    }
    const Renaming* renaming = find(renamings, name);
    if (!renaming) return op_.word(name);
    std::string word = op_.word(renaming->attribute);
    return std::string(word_for(renaming->words, word, word));
  }

  std::string computed(Field field) const {
    switch (field) {
      case Field::align_:
        if (std::int64_t align = op_.number("align")) {
          return std::to_string(std::min(align, max_alignment));
        }
        return accessed().is_pointer() ? "8" : size_of(*accessed().element);
      case Field::stride_: return size_of(*operand("ptr").element);
      case Field::marks_: return std::string(word_for(dialect_.marks, operand("ptr").space));
      case Field::syncscope_: return std::string(word_for(dialect_.scopes, op_.word("scope")));
      case Field::count_: return std::to_string(accessed().lanes);
      case Field::ones_: {
        std::string ones = result().kind() == "bool" ? "true" : "-1";
        if (!result().lanes) return ones;
        return cat({"splat (", spell(result().lane()), " ", ones, ")"});
      }
      case Field::pointer_cast_:
        return spell(first()) == spell(result()) ? "bitcast" : "addrspacecast";
    }
    return "";
  }

  const Function& function_;
  const Op& op_;
  const Dialect& dialect_;
  const std::vector<std::string>& names_;
  Ids values_;
};

}  // namespace

std::string spell_type(const Type& type, const Dialect& dialect, Place place) {
  if (type.is_cell) return cat({"ptr", dialect.stack});
  if (type.is_pointer()) return std::string(word_for(dialect.pointers, type.space, "ptr"));
  Text scalar = type.element->llvm;
  if (scalar.empty()) {
    fail(COTILE_ENGINE_INVALID_IR, place,
         {type.element->name, " has no LLVM form: lower and legalise first"});
  }
  if (!type.lanes) return std::string(scalar);
  return cat({"<", std::to_string(type.lanes), " x ", scalar, ">"});
}

std::string spell_symbol(Text name) {
  bool is_plain = !name.empty() && !is_digit(name[0]) && is_spelled(name, ".");
  return cat({"@", is_plain ? std::string(name) : quote(name)});
}

std::string fill_template(const Function& function, const Op& op, const Dialect& dialect,
                          const std::vector<std::string>& names) {
  return Filler(function, op, dialect, names).text();
}

}  // namespace cotile::engine
