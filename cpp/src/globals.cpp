#include "globals.h"

#include <algorithm>

#include "templates.h"

namespace cotile::engine {

std::size_t Listing::add(const std::string& key, std::string text) {
  auto [entry, is_new] = positions_.try_emplace(key, rows_.size());
  if (is_new) rows_.push_back({entry->first, std::move(text)});
  return entry->second;
}

Globals::Globals(const Module& module, const Dialect& dialect) : dialect_(dialect) {
  for (const Function& function : module.functions) defined_.insert(function.name);
}

std::string Globals::function(const std::string& name, Text result, Text params) {
  std::string symbol = spell_symbol(name);
  if (!defined_.contains(name) && !name.starts_with("llvm.")) {
    externals_.add(name, cat({"declare ", result, " ", symbol, "(", params, ")"}));
  }
  return symbol;
}

std::string Globals::variable(const std::string& name, std::int64_t bytes) {
  variables_.add(name);
  sizes_[name] = std::max(sizes_[name], bytes);
  return function(name);
}

std::string Globals::data(const std::string& hex) {
  return cat({"@.data", std::to_string(data_.add(hex))});
}

std::string Globals::structure(const std::string& fields) {
  return cat({"%s", std::to_string(structures_.add(fields))});
}

std::string Globals::external(const std::string& symbol, Text definition) {
  externals_.add(symbol, cat({symbol, " = ", definition}));
  return symbol;
}

std::string Globals::text() const {
  std::string text;
  std::size_t count = 0;
  for (const auto& row : structures_.rows()) {
    text += cat({"\n%s", std::to_string(count++), " = type { ", row.name, " }"});
  }
  Text space = word_for(dialect_.pointers, "global", "ptr").substr(3);
  count = 0;
  for (const auto& row : data_.rows()) {
    Text hex = row.name;
    std::string bytes;
    for (std::size_t at = 0; at + 1 < hex.size(); at += 2) {
      bytes += static_cast<char>(hex_digit(hex[at], 'a') * 16 + hex_digit(hex[at + 1], 'a'));
    }
    text +=
        cat({"\n@.data", std::to_string(count++), " = private unnamed_addr", space, " constant [",
             std::to_string(bytes.size()), " x i8] c", quote(bytes), ", align 16"});
  }
  for (const auto& row : variables_.rows()) {
    text +=
        cat({"\n", spell_symbol(row.name), " = internal global [",
             std::to_string(sizes_.find(row.name)->second), " x i8] zeroinitializer, align 64"});
  }
  for (const auto& [name, line] : externals_.rows()) {
    if (!sizes_.contains(name)) text += "\n" + line;
  }
  return text;
}

void Globals::charge(std::size_t bytes) {
  charged_ += bytes;
  if (charged_ <= COTILE_ENGINE_MAX_OUTPUT) return;
  fail(COTILE_ENGINE_TOO_LARGE, {},
       {"writing the LLVM text takes more than ", std::to_string(COTILE_ENGINE_MAX_OUTPUT >> 20),
        " MiB"});
}

}  // namespace cotile::engine
