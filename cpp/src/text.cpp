#include "text.h"

namespace cotile::engine {

std::string cat(Pieces pieces) {
  std::string text;
  for (Text piece : pieces) text += piece;
  return text;
}

std::string join(const std::vector<std::string>& items, Text separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::string quote(Text bytes) {
  constexpr Text digits = "0123456789ABCDEF";
  std::string text = "\"";
  for (char c : bytes) {
    auto byte = static_cast<unsigned char>(c);
    if (byte >= 32 && byte < 127 && c != '"' && c != '\\') {
      text += c;
    } else {
      text += {'\\', digits[byte / 16], digits[byte % 16]};
    }
  }
  return text + '"';
}

std::string shown(Text bytes) {
  std::string text(bytes.substr(0, 40));
  for (char& c : text) {
    if (c < ' ' || c > '~') c = '?';
  }
  return text;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

int hex_digit(char c, char ten) {
  if (is_digit(c)) return c - '0';
  return c >= ten && c < ten + 6 ? c - ten + 10 : -1;
}

bool is_spelled(Text text, Text others) {
  for (char c : text) {
    bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
    if (!is_letter && !is_digit(c) && others.find(c) == Text::npos) return false;
  }
  return true;
}

void fail(cotile_engine_status status, Place place, Pieces message) {
  throw Error{status, place, cat(message)};
}

}  // namespace cotile::engine
