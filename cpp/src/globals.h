// What the functions of one module share as they are printed.
#pragma once

#include <set>

#include "model.h"

namespace cotile::engine {

// Texts by key, in the order of their first use.
class Listing {
 public:
  // The position of `key`. It gets `text` only if it is new.
  std::size_t add(const std::string& key, std::string text = "");
  const std::vector<Named<std::string>>& rows() const { return rows_; }

 private:
  ByName<std::size_t> positions_;
  std::vector<Named<std::string>> rows_;  // Their names lie in `positions_`.
};

class Globals {
 public:
  Globals(const Module& module, const Dialect& dialect);

  // Each gives the symbol or the type's name, which its first use declares.
  std::string function(const std::string& name, Text result = "void", Text params = "");
  std::string variable(const std::string& name, std::int64_t bytes);
  std::string data(const std::string& hex);
  std::string structure(const std::string& fields);
  std::string external(const std::string& symbol, Text definition);

  // Their lines, each after a line break.
  std::string text() const;

  // Counts bytes that are about to be held. A short text could otherwise ask for very
  // many, by using a long name often.
  void charge(std::size_t bytes);

 private:
  const Dialect& dialect_;
  std::set<Text> defined_;
  Listing structures_, data_, variables_, externals_;
  ByName<std::int64_t> sizes_;
  std::size_t charged_ = 0;
};

}  // namespace cotile::engine
