// The twin of backends/llvm/printer.py. tools/check_byte_identity.py compares the two.
#include "globals.h"
#include "templates.h"

namespace cotile::engine {
namespace {

// A function's attribute, given as `key` or `key=value`, after a space.
std::string spell_attribute(Text text) {
  std::size_t equals = text.find('=');
  if (equals == Text::npos) return cat({" ", quote(text)});
  return cat({" ", quote(text.substr(0, equals)), "=", quote(text.substr(equals + 1))});
}

// Prints one function. The live op numbered `n` defines `%vn` and the labels `bn.*`.
class Printer {
 public:
  Printer(const Function& function, const Dialect& dialect, Globals& globals,
          const ByName<std::int64_t>& bound)
      : function_(function),
        dialect_(dialect),
        globals_(globals),
        bound_(bound),
        place_(function.place) {
    for (const Value& value : function.values) names_.push_back(value.literal);
  }

  std::string text() {
    std::string head = this->head();
    region(function_.body, function_.result ? "unreachable" : "ret void");
    return cat({head, "\nentry:\n", allocas_, lines_, "}"});
  }

 private:
  bool has(Text flag) const { return function_.attribute(flag).word == "1"; }

  std::string head() {
    const auto& listed = function_.attribute("maps").items;
    const std::set<std::string> maps(listed.begin(), listed.end());
    const auto& promises = function_.attribute("promises").items;
    std::vector<std::string> params;
    for (Id param : function_.params) {
      std::size_t n = params.size();
      std::string words = type(param);
      if (maps.contains(std::to_string(n))) words += dialect_.tensor_map;
      if (!promises.empty() && !promises[n].empty()) words += " " + promises[n];
      names_[param] = cat({"%p", std::to_string(n)});
      params.push_back(cat({words, " ", names_[param]}));
    }
    std::string attributes;
    for (const auto& [name, key] : dialect_.limits) {
      const std::string& limit = function_.attribute(name).word;
      if (!limit.empty()) attributes += spell_attribute(cat({key, "=", limit}));
    }
    for (const std::string& given : function_.attribute("attributes").items) {
      attributes += spell_attribute(given);
    }
    Text inlining = has("noinline") ? " noinline" : has("exported") ? "" : " alwaysinline";
    return cat({"define ", has("exported") ? dialect_.entry : "internal ",
                function_.result ? spell(*function_.result) : "void", " ",
                spell_symbol(function_.name), "(", join(params), ") nounwind", inlining,
                dialect_.convergent, attributes, " {"});
  }

  std::string spell(const Type& type) const { return spell_type(type, dialect_, place_); }
  std::string type(Id id) const { return id == no_id ? "void" : spell(function_.type(id)); }
  std::string content(Id cell) const { return spell(function_.type(cell).content()); }
  std::string typed(Id id) { return cat({type(id), " ", name(id)}); }

  std::vector<std::string> typed(const Ids& ids) {
    std::vector<std::string> texts;
    for (Id id : ids) texts.push_back(typed(id));
    return texts;
  }

  const std::string& name(Id id) {
    globals_.charge(names_[id].size());
    return names_[id];
  }

  void rename(const Op& op, std::string name) {
    globals_.charge(name.size());
    names_[op.result] = std::move(name);
  }

  void line(Pieces pieces) {
    std::string text = cat(pieces);
    globals_.charge(text.size());
    lines_.append(text) += '\n';
  }

  void emit(Pieces pieces) { line({"  ", cat(pieces)}); }

  void call(const Op& op, Pieces pieces) {
    Text result = op.result == no_id ? "" : Text(names_[op.result]);
    emit({result, result.empty() ? "" : " = ", "call ", cat(pieces)});
  }

  void allocate(Text name, Text type) {
    Text comma = dialect_.stack.empty() ? "" : ",";
    allocas_ += cat({"  ", name, " = alloca ", type, comma, dialect_.stack, "\n"});
  }

  // Prints the live ops, and then `ending` unless the last one was a terminator.
  void region(const Ids& ids, Text ending) {
    bool is_ended = false;
    for (Id id : ids) {
      const Op& op = function_.ops[id];
      if (!op.is_live) continue;
      std::string number = std::to_string(count_++);
      if (op.result != no_id) names_[op.result] = "%v" + number;
      place_ = op.place;
      print(op, "%v" + number, "b" + number);
      is_ended = op.decl->terminator;
    }
    if (!is_ended) emit({ending});
  }

  void print(const Op& op, const std::string& result, const std::string& label) {
    switch (op.decl->handler) {
      case Handler::table_: return print_template(op, result);
      case Handler::var_: return allocate(result, content(op.result));
      case Handler::stack_:
        return allocate(result, cat({"[", op.word("bytes"), " x i8], align 64"}));
      case Handler::if_: return print_if(op, label);
      case Handler::for_: return print_for(op, result, label);
      case Handler::loop_: return print_loop(op, label);
      case Handler::break_: return leave(op, ".end");
      case Handler::continue_: return leave(op, ".next");
      case Handler::return_:
        return emit({"ret ", op.groups[0].empty() ? "void" : typed(op.groups[0][0])});
      case Handler::data_: return rename(op, globals_.data(op.word("hex")));
      case Handler::open_constant_: return rename(op, std::to_string(bound_.at(op.word("name"))));
      case Handler::symbol_:
        if (std::int64_t bytes = op.number("bytes")) {
          return rename(op, globals_.variable(op.word("name"), bytes));
        }
        return rename(op, globals_.function(op.word("name")));
      case Handler::shared_base_: return print_shared_base(op);
      case Handler::invoke_: return print_invoke(op);
      case Handler::intrinsic_:
        return call(op, {type(op.result), " ", spell_symbol(cat({"llvm.", op.word("name")})), "(",
                         join(typed(op.group("args"))), ")"});
      case Handler::asm_: return print_asm(op, result);
    }
  }

  void print_template(const Op& op, const std::string& result) {
    std::vector<std::string> names{result};
    for (const Ids& group : op.groups) {
      for (Id id : group) names.push_back(name(id));
    }
    line({fill_template(function_, op, dialect_, names)});
  }

  void print_if(const Op& op, Text label) {
    emit({"br ", typed(op.group("cond")[0]), ", label %", label, ".then, label %", label, ".else"});
    std::string ending = cat({"br label %", label, ".end"});
    line({label, ".then:"});
    region(op.regions[0], ending);
    line({label, ".else:"});
    region(op.regions[1], ending);
    line({label, ".end:"});
  }

  void print_for(const Op& op, Text result, const std::string& label) {
    Id counter = op.arguments[0];
    std::string start = name(op.group("start")[0]), stop = name(op.group("stop")[0]);
    std::string step = name(op.group("step")[0]), type = this->type(counter);
    bool is_signed = function_.type(counter).kind() == "int";
    std::string less = cat({" = icmp ", is_signed ? "slt " : "ult ", type, " "});
    names_[counter] = result;
    emit({result, ".any", less, start, ", ", stop});
    emit({"br i1 ", result, ".any, label %", label, ".start, label %", label, ".end"});
    line({label, ".start:"});
    emit({"br label %", label, ".body"});
    line({label, ".body:"});
    emit({result, " = phi ", type, " [ ", start, ", %", label, ".start ], [ ", result, ".next, %",
          label, ".next ]"});
    iteration(op, label);
    emit({result, ".next = add ", is_signed ? "nsw " : "nuw ", type, " ", result, ", ", step});
    emit({result, ".more", less, result, ".next, ", stop});
    emit({"br i1 ", result, ".more, label %", label, ".body, label %", label, ".end"});
    line({label, ".end:"});
  }

  void print_loop(const Op& op, const std::string& label) {
    emit({"br label %", label, ".body"});
    line({label, ".body:"});
    iteration(op, label);
    emit({"br label %", label, ".body"});
    line({label, ".end:"});
  }

  void iteration(const Op& op, const std::string& label) {
    loops_.push_back(label);
    region(op.regions[0], cat({"br label %", label, ".next"}));
    loops_.pop_back();
    line({label, ".next:"});
  }

  void leave(const Op& op, Text suffix) {
    emit({"br label %", loops_.at(loops_.size() - 1 - op.number("depth")), suffix});
  }

  void print_shared_base(const Op& op) {
    Text space = word_for(dialect_.pointers, "shared", "ptr").substr(3);
    const std::string& bytes = function_.attribute("lds_bytes").word;
    bool is_own = !bytes.empty() && bytes != "0";
    std::string symbol = is_own ? spell_symbol(function_.name + ".shared") : "@cotile_shared";
    std::string variable = is_own ? cat({"internal", space, " global [", bytes, " x i8] poison"})
                                  : cat({"external", space, " global [0 x i8]"});
    rename(op, globals_.external(symbol, variable + ", align 1024"));
  }

  void print_invoke(const Op& op) {
    std::vector<std::string> types, arguments;
    for (Id id : op.group("args")) {
      const Type& passed = function_.type(id);
      Text extension = passed == passed.lane() ? passed.element->extension : "";
      types.push_back(type(id));
      arguments.push_back(cat({types.back(), extension, " ", name(id)}));
    }
    if (std::int64_t fixed = op.number("fixed")) {
      types.resize(fixed);
      types.push_back("...");
    }
    std::string params = join(types), returns = type(op.result), callee = op.word("name");
    Text marks = word_for(dialect_.marks, callee);
    const Ids& target = op.group("target");
    callee = target.empty() ? globals_.function(callee, returns, params) : name(target[0]);
    call(op, {returns, " (", params, ") ", callee, "(", join(arguments), ")", marks});
  }

  void print_asm(const Op& op, const std::string& result) {
    std::vector<std::string> inputs = typed(op.group("args"));
    Ids cells = op.group("updates");
    for (std::size_t n = 0; n < cells.size(); ++n) {
      std::string loaded = cat({result, ".i", std::to_string(n)});
      emit({loaded, " = load ", content(cells[n]), ", ", typed(cells[n])});
      inputs.push_back(cat({content(cells[n]), " ", loaded}));
    }
    cells.insert(cells.end(), op.group("outputs").begin(), op.group("outputs").end());
    std::string code =
        cat({" asm sideeffect ", quote(op.word("text")), ", ", quote(op.word("constraints")), "(",
             join(inputs), ")", dialect_.convergent});
    if (cells.empty()) return call(op, {type(op.result), code});
    std::vector<std::string> names, types;
    if (op.result != no_id) {
      names.push_back(result);
      types.push_back(type(op.result));
    }
    std::size_t first = names.size();
    for (std::size_t n = 0; n < cells.size(); ++n) {
      names.push_back(cat({result, ".o", std::to_string(n)}));
      types.push_back(content(cells[n]));
    }
    if (names.size() == 1) {
      emit({names[0], " = call ", types[0], code});
    } else {
      std::string structure = globals_.structure(join(types));
      emit({result, ".s = call ", structure, code});
      for (std::size_t n = 0; n < names.size(); ++n) {
        emit({names[n], " = extractvalue ", structure, " ", result, ".s, ", std::to_string(n)});
      }
    }
    for (std::size_t n = 0; n < cells.size(); ++n) {
      emit({"store ", types[first + n], " ", names[first + n], ", ", typed(cells[n])});
    }
  }

  const Function& function_;
  const Dialect& dialect_;
  Globals& globals_;
  const ByName<std::int64_t>& bound_;
  Place place_;
  std::vector<std::string> names_;  // By value.
  std::vector<std::string> loops_;
  std::string allocas_, lines_;
  std::size_t count_ = 0;
};

}  // namespace

std::string print_module(const Module& module, Text triple, const Dialect& dialect,
                         const ByName<std::int64_t>& bound) {
  Globals globals(module, dialect);
  std::string rest;
  for (const Function& function : module.functions) {
    rest.append("\n\n") += Printer(function, dialect, globals, bound).text();
  }
  if (!dialect.trailer.empty()) rest += "\n";
  for (Text line : dialect.trailer) rest.append("\n") += line;
  return cat({"target triple = \"", triple, "\"", globals.text(), rest, "\n"});
}

}  // namespace cotile::engine
