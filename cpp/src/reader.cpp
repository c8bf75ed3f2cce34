// Text to functions. Anything but a whole, well-formed text gets a located error.
#include <algorithm>
#include <limits>
#include <set>

#include "literals.h"

namespace cotile::engine {
namespace {

// "%7" of "%7.name", which alone identifies a value.
Text number_of(Text value) { return value.substr(0, value.find('.')); }

class Reader {
 public:
  explicit Reader(const std::vector<Line>& lines) {
    for (Line line : lines) {
      if (line.peek().starts_with('@')) {
        source(line);
      } else {
        lines_.push_back(line);
      }
    }
  }

  File file(int version) {
    File file;
    if (version > kernels_version) {
      while (upcoming().accept("open")) file.constants.push_back(constant(next_line()));
      while (upcoming().accept("module")) file.modules.push_back(module(next_line()));
    }
    if (file.modules.empty()) file.modules.push_back({"host", "", "", "", "", kernels()});
    if (next_ + 1 < lines_.size()) upcoming().expected("'kernel'");
    return file;
  }

 private:
  Line& upcoming() { return lines_.at(next_); }

  // Never the last, which is `end`.
  Line next_line() {
    if (next_ + 1 == lines_.size()) upcoming().expected("'}'");
    return lines_[next_++];
  }

  // source = "@" number "=" file line text ["via" message location]
  void source(Line& line) {
    if (sources_.contains(line.peek())) {
      line.refuse({shown(line.peek()), " is defined twice"});
    }
    Text label = line.take();
    line.expect("=");
    line.string();
    line.integer();
    line.string();
    if (line.accept("via")) {
      line.string();
      location(line);
    }
    line.expect("");
    sources_.insert(label);
  }

  // location = ["@" number ":" column]
  void location(Line& line) {
    if (!line.peek().starts_with('@')) return;
    if (!sources_.contains(line.peek())) {
      line.refuse({"the source line ", shown(line.peek()), " is not defined"});
    }
    line.take();
    line.expect(":");
    line.integer();
  }

  Id add(Value value) {
    function_.values.push_back(std::move(value));
    return static_cast<Id>(function_.values.size() - 1);
  }

  // binding = "%" number ["." name | string] ":" type
  Id binding(Line& line) {
    Text number = number_of(line.peek());
    if (!number.starts_with('%') || !parse_number<Id>(number.substr(1))) {
      line.expected("a value");
    }
    if (values_.contains(number)) line.refuse({shown(number), " is defined twice"});
    line.take();
    if (line.peek().starts_with('"')) line.string();
    line.expect(":");
    return values_[number] = add({read_type(line), no_id, ""});
  }

  // operand = "%" number ["." name] | constant
  Id operand(Line& line) {
    if (!line.peek().starts_with('%')) return add(read_constant(line));
    auto found = values_.find(number_of(line.peek()));
    if (found == values_.end()) line.refuse({shown(line.peek()), " is not defined"});
    line.take();
    return found->second;
  }

  // groups = (operand | "(" operand, ... ")"), ...
  void groups(Line& line, Op& op) {
    for (const OperandDecl& declared : op.decl->operands) {
      if (!op.groups.empty()) line.expect(",");
      Ids& group = op.groups.emplace_back();
      if (declared.arity.empty()) {
        group.push_back(operand(line));
      } else {
        line.listed("()", [&] { group.push_back(operand(line)); });
      }
    }
  }

  // op = [binding "="] name groups attributes location region*
  Id op(Line line, Id parent, int depth) {
    Id id = static_cast<Id>(function_.ops.size());
    function_.ops.emplace_back();
    Op op;
    op.parent = parent;
    op.place = line.place();
    if (line.peek().starts_with('%')) {
      op.result = binding(line);
      function_.values[op.result].op = id;
      line.expect("=");
    }
    op.decl = find(ops, line.peek());
    if (!op.decl) line.expected("the name of an op that this engine writes");
    line.take();
    groups(line, op);
    op.attributes = read_attributes(line);
    location(line);
    while (line.accept("{")) {
      if (depth == max_nesting) {
        line.refuse({"regions nest more than ", std::to_string(max_nesting), " deep"});
      }
      if (line.peek() == "(") {
        line.listed("()", [&] { op.arguments.push_back(binding(line)); });
      }
      line.expect("");
      line = fill(op.regions.emplace_back(), id, depth + 1);
    }
    line.expect("");
    if (op.decl->handler == Handler::open_constant_ && op.result != no_id) {
      auto found = constants_.find(op.word("name"));
      const Type& type = function_.type(op.result);
      if (found == constants_.end() || found->second != type) {
        line.refuse({"the file has no such open constant of ", type.name()});
      }
    }
    function_.ops[id] = std::move(op);
    return id;
  }

  // Reads ops up to a closing brace, and gives the rest of that line.
  Line fill(Ids& region, Id parent, int depth) {
    for (;;) {
      Line line = next_line();
      if (line.accept("}")) return line;
      region.push_back(op(line, parent, depth));
    }
  }

  // kernel = "kernel" string [":" type] attributes location "{" param* op* "}"
  // param  = "param" binding attributes location
  Function kernel(Line line) {
    values_.clear();
    function_ = {};
    function_.place = line.place();
    function_.name = line.string();
    if (line.accept(":")) function_.result = read_type(line);
    function_.attributes = read_attributes(line);
    location(line);
    line.expect("{");
    line.expect("");
    while (upcoming().accept("param")) {
      Line param = next_line();
      function_.params.push_back(binding(param));
      read_attributes(param);
      location(param);
      param.expect("");
    }
    fill(function_.body, no_id, 0).expect("");
    verify(function_);
    return std::move(function_);
  }

  std::vector<Function> kernels() {
    std::vector<Function> functions;
    while (upcoming().accept("kernel")) functions.push_back(kernel(next_line()));
    return functions;
  }

  // open = "open" string ":" type attributes
  Constant constant(Line line) {
    std::string name = line.string();
    if (name.empty() || !is_spelled(name) || constants_.contains(name)) {
      line.refuse({"an open constant needs a word of its own for a name"});
    }
    line.expect(":");
    Type type = read_type(line);
    if (type != type.lane() || !type.element->can_be_open) {
      line.refuse({"an open constant is an integer of 8 to 64 bits, not ", type.name()});
    }
    auto [least, most] = range_of(*type.element);
    for (const auto& [key, attribute] : read_attributes(line)) {
      if (key != "size" || !attribute.is(AttrKind::bool_)) {
        line.refuse({"an open constant takes only the flag `size`"});
      }
      if (attribute.word == "1") least = 0;
    }
    line.expect("");
    constants_[name] = type;
    most = std::min<std::uint64_t>(most, std::numeric_limits<std::int64_t>::max());
    return {name, type, least, static_cast<std::int64_t>(most)};
  }

  // module = "module" string attributes kernel*
  Module module(Line line) {
    Module module;
    module.name = line.string();
    if (module.name.empty() || !is_spelled(module.name) || !modules_.insert(module.name).second) {
      line.refuse({"a module needs a word of its own for a name"});
    }
    const Named<std::string*> fields[] = {{"triple", &module.triple},
                                          {"cpu", &module.cpu},
                                          {"features", &module.features},
                                          {"options", &module.options}};
    bool is_valid = true;
    for (const auto& [key, attribute] : read_attributes(line)) {
      const auto* field = find(fields, key);
      is_valid &= field && attribute.is(AttrKind::str_) && is_spelled(attribute.word, "-+=,. ");
      if (field) *field->value = attribute.word;
    }
    if (!is_valid || module.triple.empty()) {
      line.refuse({"a module takes a `triple`, a `cpu`, `features` and `options`"});
    }
    line.expect("");
    module.functions = kernels();
    return module;
  }

  std::vector<Line> lines_;
  std::size_t next_ = 0;
  std::set<Text> sources_;
  std::set<std::string> modules_;
  ByName<Type> constants_;
  std::map<Text, Id> values_;
  Function function_;
};

}  // namespace

File read_file(Text text) {
  Frame frame = open_frame(text);
  return Reader(frame.lines).file(frame.version);
}

}  // namespace cotile::engine
