// Building strings, and the one exception that the engine throws.
#pragma once

#include <cotile/engine.h>

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "declarations.h"

namespace cotile::engine {

using Pieces = std::initializer_list<Text>;

std::string cat(Pieces pieces);
std::string join(const std::vector<std::string>& items, Text separator = ", ");
// In double quotes, with `\XX` for any byte but plain ASCII, as LLVM has it.
std::string quote(Text bytes);
// The start of a text from a file, safe to print in a message.
std::string shown(Text bytes);

bool is_digit(char c);
// The value of a digit, or -1. `ten` is 'a' or 'A'.
int hex_digit(char c, char ten);
// Whether there are only letters, digits, underscores and characters of `others`.
bool is_spelled(Text text, Text others = "");

// The number that is all of `text`, if the type holds it.
template <class T>
std::optional<T> parse_number(Text text) {
  T number{};
  const char* end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

// Zero stands for unknown.
struct Place {
  std::size_t line = 0, column = 0;
};

struct Error {
  cotile_engine_status status;
  Place place;
  std::string message;
};

[[noreturn]] void fail(cotile_engine_status status, Place place, Pieces message);

}  // namespace cotile::engine
