#include "tokens.h"

#include <algorithm>
#include <cstdio>

#include "tables.h"

namespace cotile::engine {
namespace {

constexpr Text blanks = " \t\r\v\f";

std::size_t token_length(Text rest) {
  if (rest.empty()) return 0;
  if (rest[0] == '"') {
    std::size_t close = rest.find('"', 1);
    return close == Text::npos ? 1 : close + 1;
  }
  std::size_t length = rest[0] == '%' || rest[0] == '@';
  while (length < rest.size() && is_spelled(rest.substr(length, 1), "-+.")) ++length;
  return std::max<std::size_t>(length, 1);
}

// CRC-32, as zlib has it.
std::string checksum(Text bytes) {
  std::uint32_t table[256], sum = ~0u;
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t rest = byte;
    for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1 ? 0xEDB88320 : 0);
    table[byte] = rest;
  }
  for (char c : bytes) sum = table[(sum ^ static_cast<unsigned char>(c)) & 255] ^ sum >> 8;
  char digits[9];
  std::snprintf(digits, sizeof digits, "%08x", static_cast<unsigned>(~sum));
  return digits;
}

void check_sum(Line& first, Text text) {
  std::size_t end = text.find('\n', first.text().data() - text.data());
  std::string found = checksum(text.substr(std::min(end, text.size() - 1) + 1));
  Text stated = first.peek();
  if (stated.size() != 8 || stated.find_first_not_of("0123456789abcdef") != Text::npos) {
    first.expected("eight hexadecimal digits");
  }
  if (found != stated) {
    fail(COTILE_ENGINE_IR_CHECKSUM, first.place(),
         {"the text is damaged: its checksum is ", found, ", not ", stated,
          "; write it again or, after an edit by hand, delete the checksum"});
  }
  first.take();
}

}  // namespace

Text Line::take() {
  Text taken = token_;
  start_ = std::min(text_.find_first_not_of(blanks, start_ + taken.size()), text_.size());
  token_ = text_.substr(start_, token_length(text_.substr(start_)));
  return taken;
}

bool Line::accept(Text token) {
  if (token_ != token) return false;
  take();
  return true;
}

void Line::expect(Text token) {
  if (accept(token)) return;
  expected(token.empty() ? "the end of the line" : cat({"'", token, "'"}));
}

void Line::refuse(Pieces message) const { fail(COTILE_ENGINE_IR_SYNTAX, place(), message); }

void Line::expected(Text what) const {
  if (token_.empty()) refuse({"expected ", what, ", found the end of the line"});
  refuse({"expected ", what, ", found '", shown(token_), "'"});
}

std::int64_t Line::integer() {
  auto number = parse_number<std::int64_t>(token_);
  if (!number) expected("an integer of 64 bits");
  take();
  return *number;
}

std::string Line::string() {
  if (token_.size() < 2 || token_[0] != '"') expected("a string");
  Text escaped = token_.substr(1, token_.size() - 2);
  std::string bytes;
  for (std::size_t at = 0; at < escaped.size(); ++at) {
    char c = escaped[at];
    if (c < ' ' || c > '~') expected("a string of plain ASCII");
    if (c == '\\') {
      if (at + 2 >= escaped.size()) expected("two hexadecimal digits after a backslash");
      int high = hex_digit(escaped[at + 1], 'A'), low = hex_digit(escaped[at + 2], 'A');
      if (high < 0 || low < 0) expected("two hexadecimal digits after a backslash");
      c = static_cast<char>(high * 16 + low);
      at += 2;
    }
    bytes += c;
  }
  take();
  return bytes;
}

Frame open_frame(Text text) {
  std::vector<Line> lines;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    std::size_t end = std::min(text.find('\n', start), text.size());
    Line line(text.substr(start, end - start), number);
    if (!line.peek().empty()) lines.push_back(line);
    start = end + 1;
  }
  if (lines.empty() || lines[0].peek() != magic) {
    fail(COTILE_ENGINE_IR_SYNTAX, {1, 1},
         {"this is not IR text: it does not start with '", magic, "'"});
  }
  Line first = lines[0], last = lines.back();
  first.take();
  Place place = first.place();
  std::int64_t version = first.integer();
  if (version < 1 || version > newest_version) {
    fail(COTILE_ENGINE_IR_VERSION, place,
         {"the IR has version ", std::to_string(version), ", and this engine reads 1 to ",
          std::to_string(newest_version), "; upgrade the engine, or write the IR again"});
  }
  if (!last.accept("end") || !last.accept("")) {
    last.refuse({"the text is cut short: its last line is not 'end'"});
  }
  if (version > kernels_version && first.accept("checksum")) check_sum(first, text);
  first.expect("");
  lines.erase(lines.begin());
  return {static_cast<int>(version), std::move(lines)};
}

}  // namespace cotile::engine
