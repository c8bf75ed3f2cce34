// The lines of a text, and a cursor over the tokens of one.
#pragma once

#include "text.h"

namespace cotile::engine {

class Line {
 public:
  Line(Text text, std::size_t number) : text_(text), number_(number) { take(); }

  // The next token, which is empty at the end of the line.
  Text peek() const { return token_; }
  Text take();
  bool accept(Text token);
  void expect(Text token);
  std::int64_t integer();
  std::string string();

  // Items between a pair of brackets, separated by commas.
  template <class Item>
  void listed(Text brackets, Item item) {
    expect(brackets.substr(0, 1));
    for (bool is_first = true; !accept(brackets.substr(1)); is_first = false) {
      if (!is_first) expect(",");
      item();
    }
  }

  Text text() const { return text_; }
  Place place() const { return {number_, start_ + 1}; }
  [[noreturn]] void refuse(Pieces message) const;
  [[noreturn]] void expected(Text what) const;

 private:
  Text text_, token_;
  std::size_t number_, start_ = 0;
};

// The version, and the lines after the first that are not blank. The last is `end`.
struct Frame {
  int version;
  std::vector<Line> lines;
};

// Refuses a text of another kind or version, and one that is cut short or damaged.
Frame open_frame(Text text);

}  // namespace cotile::engine
