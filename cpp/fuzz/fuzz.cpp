// Feeds the engine damaged copies of some files: cotile-engine-fuzz SEED RUNS FILE...
//
// A run is decided by its seed and its number. Before a sanitiser or an internal error
// ends the process, the input is written to `crash.ir`.
#include <cotile/engine.h>

#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <random>
#include <string>
#include <vector>

extern "C" const char* __asan_default_options() { return "abort_on_error=1"; }
extern "C" const char* __ubsan_default_options() { return "abort_on_error=1"; }

namespace {

std::string input;
std::mt19937_64 generator;

std::size_t below(std::size_t count) { return generator() % count; }

const char* const odd_words[] = {"",
                                 "0",
                                 "-1",
                                 "1",
                                 "4096",
                                 "4097",
                                 "9223372036854775807",
                                 "-9223372036854775808",
                                 "18446744073709551615",
                                 "999999999999999999999",
                                 "1e999",
                                 "nan",
                                 "-inf",
                                 "-",
                                 "()",
                                 "(",
                                 ")",
                                 "{",
                                 "}",
                                 "} {",
                                 "\"",
                                 "\"\"",
                                 "\"\\",
                                 "\"\\0\"",
                                 "\\FF",
                                 "%",
                                 "%0",
                                 "@",
                                 "@0:1",
                                 "i1",
                                 "u1",
                                 "i4",
                                 "f8e4m3",
                                 "vec<i1, 4096>",
                                 "var<f32>",
                                 "ptr<u8, shared>",
                                 "smem<f16, [4]>",
                                 "tensor",
                                 "true",
                                 "[depth = 1]",
                                 "[fixed = 2]",
                                 "[align = -8]",
                                 "[lanes = ()]",
                                 "end",
                                 "[promises = (\"a\")]",
                                 "[maps = (0, 9)]",
                                 "loop {\n",
                                 "break\n",
                                 "return ()\n"};

struct Piece {
  std::size_t start, size;
};

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '%';
}

// A word, or a line with its end.
Piece any_piece(const std::string& text, bool is_line) {
  auto is_inside = [&](char c) { return is_line ? c != '\n' : is_in_word(c); };
  std::size_t start = below(text.size() + 1), end = start;
  while (start > 0 && is_inside(text[start - 1])) --start;
  while (end < text.size() && is_inside(text[end])) ++end;
  return {start, end - start + (is_line && end < text.size())};
}

// Most changes put a word or a line in the place of one like it, and so pass the
// parser.
void mutate(const std::string& other) {
  std::size_t kind = below(10);
  auto [start, size] = any_piece(input, kind < 2);
  const std::string& donor = below(4) ? input : other;
  Piece piece = any_piece(donor, kind < 2);
  for (int tries = 0; kind >= 5 && tries < 200; ++tries) {
    if (donor[piece.start] == input[start]) break;
    piece = any_piece(donor, false);
  }
  std::string replacement = donor.substr(piece.start, piece.size);
  if (kind == 0) replacement = below(2) ? "" : replacement + input.substr(start, size);
  if (kind == 2) replacement = std::string(1, static_cast<char>(below(256)));
  if (kind == 3) replacement = odd_words[below(std::size(odd_words))];
  if (kind == 4)
    replacement = input.substr(start, size) + " " + odd_words[below(std::size(odd_words))];
  input.replace(start, size, replacement);
}

void require(bool holds) {
  if (holds) return;
  std::fprintf(stderr, "the engine broke its contract: %s\n", cotile_engine_error());
  std::abort();
}

// The status of reading the input, or else that of writing its last module.
cotile_engine_status exercise() {
  // An exact copy, so that reading past its end is noticed.
  auto bytes = std::make_unique<char[]>(input.size());
  input.copy(bytes.get(), input.size());
  cotile_engine_file* file = nullptr;
  cotile_engine_status status = cotile_engine_read(bytes.get(), input.size(), "", &file);
  bytes.reset();
  require(status != COTILE_ENGINE_INTERNAL && (status == COTILE_ENGINE_OK) == (file != nullptr));
  std::vector<cotile_engine_binding> bindings;
  while (const auto* constant = cotile_engine_constant_at(file, bindings.size())) {
    bindings.push_back({constant->name, below(2) ? constant->least : constant->most});
  }
  const char* const triples[] = {"x86_64-linux", "nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"};
  for (std::size_t n = 0; const auto* module = cotile_engine_module_at(file, n); ++n) {
    char* text = nullptr;
    const char* triple = *module->triple ? nullptr : triples[below(3)];
    status = cotile_engine_emit(file, module->name, triple, bindings.data(), bindings.size(), &text,
                                nullptr);
    require(status != COTILE_ENGINE_INTERNAL && (status == COTILE_ENGINE_OK) == (text != nullptr));
    cotile_engine_free(text);
  }
  cotile_engine_close(file);
  return status;
}

void save_input(int) {
  std::ofstream("crash.ir", std::ios::binary) << input;
  std::_Exit(1);
}

}  // namespace

int main(int count, char** words) {
  if (count < 4) {
    std::fputs("usage: cotile-engine-fuzz SEED RUNS FILE...\n", stderr);
    return 2;
  }
  std::vector<std::string> seeds;
  for (int n = 3; n < count; ++n) {
    std::ifstream stream(words[n], std::ios::binary);
    if (!stream) return std::perror(words[n]), 1;
    seeds.emplace_back(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>());
  }
  std::signal(SIGABRT, save_input);
  generator.seed(std::strtoull(words[1], nullptr, 10));
  std::size_t outcomes[COTILE_ENGINE_INTERNAL] = {};
  for (long runs = std::atol(words[2]); runs > 0; --runs) {
    std::string& seed = seeds[below(seeds.size())];
    input = seed;
    // Without its checksum, a changed text gets as far as the parser.
    std::size_t checksum = input.substr(0, input.find('\n')).find(" checksum ");
    if (checksum != input.npos && below(50)) input.erase(checksum, 18);
    for (std::size_t changes = 1 + below(3); changes > 0; --changes) {
      mutate(seeds[below(seeds.size())]);
    }
    if (!below(50)) input.resize(below(input.size() + 1));
    cotile_engine_status status = exercise();
    ++outcomes[status];
    // What still passes is changed further, which leads away from the first files.
    if (status == COTILE_ENGINE_OK && seeds.size() < 4096) seeds.push_back(input);
  }
  for (int status = 0; status < COTILE_ENGINE_INTERNAL; ++status) {
    std::printf("%s %zu\n", cotile_engine_status_name(status), outcomes[status]);
  }
}
