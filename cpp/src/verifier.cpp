// Checks a function against the declarations, and finds the ops that affect it.
#include <algorithm>

#include "model.h"

namespace cotile::engine {
namespace {

bool meets(const Type& type, Constraint constraint) {
  bool is_number = type.kind() != "ptr", is_scalar = is_number && !type.lanes;
  switch (constraint) {
    case Constraint::bool_: return is_scalar && type.kind() == "bool";
    case Constraint::index_: return is_scalar && type.element->name == "i64";
    case Constraint::i32_: return is_scalar && type.element->name == "i32";
    case Constraint::int_: return is_scalar && type.kind().ends_with("int");
    case Constraint::scalar_: return is_scalar;
    case Constraint::vector_: return is_number && type.lanes;
    case Constraint::ptr_: return type.is_pointer() && !type.is_cell;
    case Constraint::var_: return type.is_cell;
    case Constraint::number_: return is_number;
    case Constraint::register_: return !type.is_cell;
    case Constraint::any_: break;
  }
  return true;
}

bool holds(Relation relation, const Type& a, const Type& b) {
  switch (relation) {
    case Relation::same: return a == b;
    case Relation::content: return b.is_cell && a == b.content();
    case Relation::same_element: return a.element == b.element;
    case Relation::same_lanes: return a.lanes == b.lanes;
    case Relation::truth: break;
  }
  return a.element->kind == "bool";
}

bool is_loop(const Op& op) {
  return op.decl->handler == Handler::for_ || op.decl->handler == Handler::loop_;
}

class Verifier {
 public:
  explicit Verifier(const Function& function)
      : function_(function), visible_(function.values.size()), is_left_(function.ops.size()) {}

  void run() {
    for (const auto& [name, kind] : function_attributes) {
      if (function_.attributes.contains(name) && !function_.attribute(name).is(kind)) {
        refuse({"its attribute `", name, "` is of the wrong kind"});
      }
    }
    std::size_t promises = function_.attribute("promises").items.size();
    if (promises && promises != function_.params.size()) {
      refuse({"it needs one of its `promises` for each parameter"});
    }
    for (Id param : function_.params) {
      if (function_.type(param).is_cell) refuse({"a cell cannot be a parameter"});
    }
    if (region(function_.body, function_.params) && function_.result) {
      op_ = nullptr;
      refuse({"it can end without returning ", function_.result->name()});
    }
  }

 private:
  [[noreturn]] void refuse(Pieces reason) const {
    std::string subject = op_ ? cat({"'", op_->decl->name, "' in "}) : "";
    fail(COTILE_ENGINE_INVALID_IR, op_ ? op_->place : function_.place,
         {subject, "'", shown(function_.name), "' is ill-formed: ", cat(reason)});
  }

  // Gives whether control can run off its end.
  bool region(const Ids& ids, const Ids& arguments) {
    for (Id argument : arguments) visible_[argument] = true;
    bool ends = true;
    for (Id id : ids) {
      const Op& op = function_.ops[id];
      op_ = &op;
      check_operands(op);
      check_attributes(op);
      check_form(op);
      check_types(op);
      check_meaning(op);
      if (op.decl->terminator && id != ids.back()) {
        refuse({"other ops follow it in its region"});
      }
      ends = op.regions.empty() && !op.decl->terminator;
      if (is_loop(op)) loops_.push_back(id);
      for (const Ids& inner : op.regions) ends |= region(inner, op.arguments);
      if (is_loop(op)) {
        loops_.pop_back();
        ends = op.decl->handler == Handler::for_ || is_left_[id];
      }
      if (op.result != no_id) visible_[op.result] = true;
    }
    for (Id argument : arguments) visible_[argument] = false;
    for (Id id : ids) {
      if (Id result = function_.ops[id].result; result != no_id) visible_[result] = false;
    }
    return ends;
  }

  void check_operands(const Op& op) const {
    for (const OperandDecl& declared : op.decl->operands) {
      const Ids& group = op.group(declared.name);
      if (declared.arity == "?" && group.size() > 1) {
        refuse({"`", declared.name, "` takes at most one value"});
      }
      for (Id id : group) {
        const Value& value = function_.values[id];
        if (value.literal.empty() && !visible_[id]) {
          refuse({"`", declared.name, "` is used outside the region that defines it"});
        }
        if (!meets(value.type, declared.constraint)) {
          refuse({"`", declared.name, "` must be ", declared.constraint_name, ", not ",
                  value.type.name()});
        }
      }
    }
  }

  void check_attributes(const Op& op) const {
    for (const auto& [name, given] : op.attributes) {
      const AttrDecl* declared = find(op.decl->attributes, name);
      if (!declared) refuse({"its attribute `", shown(name), "` is unknown"});
      if (!given.is(declared->kind)) refuse({"`", name, "` is of the wrong kind"});
      auto choices = declared->choices;
      if (!choices.empty() && !std::count(choices.begin(), choices.end(), given.word)) {
        refuse({"`", name, "` cannot be '", shown(given.word), "'"});
      }
    }
    for (const AttrDecl& declared : op.decl->attributes) {
      if (declared.required && !op.attributes.contains(declared.name)) {
        refuse({"its attribute `", declared.name, "` is missing"});
      }
    }
  }

  void check_form(const Op& op) const {
    if (op.regions.size() != op.decl->regions) {
      refuse({"it has ", std::to_string(op.regions.size()), " regions, not ",
              std::to_string(op.decl->regions)});
    }
    if (op.arguments.size() != (op.decl->handler == Handler::for_ ? 1 : 0)) {
      refuse({"its regions cannot take ", std::to_string(op.arguments.size()), " values"});
    }
    if (op.result == no_id) {
      if (op.decl->result == Result::required) refuse({"it needs a result"});
    } else if (op.decl->result == Result::none) {
      refuse({"it gives no result"});
    } else if (!meets(function_.type(op.result), op.decl->result_constraint)) {
      refuse({"it cannot give ", function_.type(op.result).name()});
    }
  }

  void check_types(const Op& op) const {
    const Ids result = op.result == no_id ? Ids{} : Ids{op.result};
    for (const TypeRule& rule : op.decl->rules) {
      const Ids& first = rule.first ? op.groups.at(rule.first - 1) : result;
      const Ids& second = rule.second ? op.groups.at(rule.second - 1) : result;
      if (first.empty() || second.empty()) continue;
      auto check = [&](const Type& a, const Type& b) {
        if (holds(rule.relation, a, b)) return;
        if (rule.relation == Relation::truth) refuse({a.name(), " must be of i1"});
        refuse({a.name(), " does not go with ", b.name()});
      };
      for (Id id : first) check(function_.type(id), function_.type(second[0]));
      for (Id id : second) check(function_.type(first[0]), function_.type(id));
    }
  }

  // What the ops that the printer writes in code take for granted.
  void check_meaning(const Op& op) {
    Handler handler = op.decl->handler;
    if (op.number("bytes") < 0) refuse({"its size is negative"});
    if (handler == Handler::for_) {
      for (const Ids& bound : op.groups) {
        if (function_.type(bound[0]) == function_.type(op.arguments[0])) continue;
        refuse({"its bounds, its step and its one argument must share a type"});
      }
      Text step = function_.values[op.group("step")[0]].literal;
      if (step == "0" || step.starts_with('-')) refuse({"its step is not positive"});
    } else if (handler == Handler::break_ || handler == Handler::continue_) {
      std::int64_t depth = op.number("depth");
      if (depth < 0 || depth >= std::ssize(loops_)) {
        refuse({"it has depth ", op.word("depth"), " inside ", std::to_string(loops_.size()),
                " loops"});
      }
      if (handler == Handler::break_) is_left_[loops_.rbegin()[depth]] = true;
    } else if (handler == Handler::return_) {
      const Ids& value = op.group("value");
      const std::optional<Type>& wanted = function_.result;
      if (value.empty() ? wanted.has_value() : wanted != function_.type(value[0])) {
        refuse({"it must give ", wanted ? wanted->name() : "nothing"});
      }
    } else if (handler == Handler::data_) {
      std::string hex = op.word("hex");
      if (hex.size() % 2 || hex.find_first_not_of("0123456789abcdef") != Text::npos) {
        refuse({"`hex` must be pairs of lower-case hexadecimal digits"});
      }
    } else if (handler == Handler::invoke_) {
      if (op.word("name").empty() == op.group("target").empty()) {
        refuse({"it needs either a name or a target"});
      }
      if (op.number("fixed") < 0 || op.number("fixed") > std::ssize(op.group("args"))) {
        refuse({"it has no ", op.word("fixed"), " fixed arguments"});
      }
    }
  }

  const Function& function_;
  const Op* op_ = nullptr;
  std::vector<bool> visible_;  // By value.
  std::vector<bool> is_left_;  // By op: whether a `break` leaves that loop.
  Ids loops_;
};

// Follows operands back from every op with an effect. A cell keeps the ops that set it.
void mark_live(Function& function) {
  Ids pending;
  std::vector<Ids> setters(function.values.size());
  for (Id id = 0; id < function.ops.size(); ++id) {
    const Op& op = function.ops[id];
    if (op.decl->has_effect) pending.push_back(id);
    if (op.decl->name == "set") setters[op.groups[0][0]].push_back(id);
  }
  while (!pending.empty()) {
    Id id = pending.back();
    pending.pop_back();
    if (id == no_id || function.ops[id].is_live) continue;
    Op& op = function.ops[id];
    op.is_live = true;
    pending.push_back(op.parent);
    for (const Ids& group : op.groups) {
      for (Id value : group) pending.push_back(function.values[value].op);
    }
    if (op.decl->handler == Handler::var_) {
      pending.insert(pending.end(), setters[op.result].begin(), setters[op.result].end());
    }
  }
}

}  // namespace

void verify(Function& function) {
  Verifier(function).run();
  mark_live(function);
}

}  // namespace cotile::engine
