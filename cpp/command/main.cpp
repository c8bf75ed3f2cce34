// The command `cotile-engine`. It uses nothing but the C interface.
#include <cotile/engine.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr const char* usage =
    R"(usage: cotile-engine FILE [--bind NAME=N,...] [--module NAME] [--triple T] [-o OUT]
       cotile-engine FILE --flags [--module NAME]
       cotile-engine FILE --list

Binds the open constants of a file of low IR, and writes LLVM text.

  FILE             low IR, or - for standard input
  --bind NAME=N    give open constants their values
  --module NAME    one of the file's (default: the first, a GPU's device code)
  --triple T       the target of a file that names none
  -o OUT           a file (default: standard output)
  --flags          write what opt and llc need for the module instead
  --list           write the file's modules and open constants instead
  --version        write the newest version of the IR that this engine reads
)";

constexpr int exit_bad_input = 1, exit_usage = 2, exit_internal = 70;

struct Stop {
  int status;
  std::string message;
};

struct Options {
  const char *file = nullptr, *module = nullptr, *triple = nullptr, *output = nullptr;
  std::string mode;  // Empty, or the option that chose it.
  std::map<std::string, std::int64_t> values;
};

void parse_bindings(std::string_view list, Options& options) {
  for (std::size_t start = 0; start <= list.size();) {
    std::string item(list.substr(start, list.find(',', start) - start));
    start += item.size() + 1;
    std::size_t equals = item.find('=');
    const char *digits = item.data() + (equals + 1), *end = item.data() + item.size();
    std::int64_t value = 0;
    auto [stop, error] = std::from_chars(digits, end, value);
    if (equals == 0 || equals == item.npos || stop != end || stop == digits) {
      throw Stop{exit_usage, "expected NAME=INTEGER, not '" + item + "'"};
    }
    if (error != std::errc{}) {
      throw Stop{exit_bad_input, item + " does not fit in 64 bits [constant-range]"};
    }
    if (!options.values.emplace(item.substr(0, equals), value).second) {
      throw Stop{exit_usage, "--bind gives a constant twice"};
    }
  }
}

Options parse(char** words) {
  Options options;
  while (const char* whole = *words++) {
    std::string word = whole;
    std::size_t equals = word.starts_with("--") ? word.find('=') : word.npos;
    std::string name = word.substr(0, equals);
    auto value = [&]() -> const char* {
      if (equals != word.npos) return whole + equals + 1;
      if (!*words) throw Stop{exit_usage, name + " needs a value"};
      return *words++;
    };
    if (word == "-h" || word == "--help" || word == "--version") {
      options.mode = word;
      return options;
    }
    if (name == "--bind") {
      parse_bindings(value(), options);
    } else if (name == "--module") {
      options.module = value();
    } else if (name == "--triple") {
      options.triple = value();
    } else if (name == "-o" || name == "--output") {
      options.output = value();
    } else if ((word == "--flags" || word == "--list") && options.mode.empty()) {
      options.mode = word;
    } else if ((word == "-" || !word.starts_with('-')) && !options.file) {
      options.file = whole;
    } else {
      throw Stop{exit_usage, "unexpected argument '" + word + "'"};
    }
  }
  if (!options.file) throw Stop{exit_usage, "name a file of low IR"};
  bool is_for_text = !options.values.empty() || options.triple;
  if ((!options.mode.empty() && is_for_text) || (options.mode == "--list" && options.module)) {
    throw Stop{exit_usage, options.mode + " does not go with the other options"};
  }
  return options;
}

[[noreturn]] void cannot(const std::string& verb, const std::string& path) {
  throw Stop{exit_bad_input, path + ": cannot " + verb + " this file: " + std::strerror(errno) +
                                 " [cannot-" + verb + "]"};
}

// It stops once there is more than the engine takes.
std::string read_all(const std::string& path) {
  std::FILE* stream = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (!stream) cannot("read", path);
  std::string text;
  char chunk[1 << 16];
  while (std::size_t count = std::fread(chunk, 1, sizeof chunk, stream)) {
    if (text.append(chunk, count).size() > COTILE_ENGINE_MAX_INPUT) break;
  }
  if (std::ferror(stream)) cannot("read", path);
  std::fclose(stream);
  return text;
}

void write_all(const Options& options, std::string_view text) {
  std::string path = options.output ? options.output : "-";
  std::error_code missing;
  if (path != "-" && options.file && std::filesystem::equivalent(path, options.file, missing)) {
    throw Stop{exit_bad_input, path + ": it is the input of this command [cannot-write]"};
  }
  std::FILE* stream = path == "-" ? stdout : std::fopen(path.c_str(), "wb");
  if (!stream || std::fwrite(text.data(), 1, text.size(), stream) != text.size() ||
      std::fclose(stream)) {
    cannot("write", path);
  }
}

void check(cotile_engine_status status) {
  if (status == COTILE_ENGINE_OK) return;
  throw Stop{status == COTILE_ENGINE_INTERNAL ? exit_internal : exit_bad_input,
             cotile_engine_error() + std::string(" [") + cotile_engine_status_name(status) + "]"};
}

std::string listing(const cotile_engine_file* file) {
  std::string text;
  for (std::size_t n = 0; const auto* m = cotile_engine_module_at(file, n); ++n) {
    text += std::string("module ") + m->name;
    if (*m->triple) text += std::string(": ") + m->triple + " " + m->cpu;
    text += "\n";
  }
  for (std::size_t n = 0; const auto* c = cotile_engine_constant_at(file, n); ++n) {
    text += std::string("open ") + c->name + ": " + c->type + ", " + std::to_string(c->least) +
            " to " + std::to_string(c->most) + "\n";
  }
  return text;
}

std::string flags(const cotile_engine_file* file, const char* module) {
  for (std::size_t n = 0; const auto* m = cotile_engine_module_at(file, n); ++n) {
    if (module && std::strcmp(module, m->name)) continue;
    if (!*m->triple) throw Stop{exit_bad_input, "the file names no target [bad-option]"};
    std::string text = std::string("-mtriple=") + m->triple;
    if (*m->cpu) text += std::string(" -mcpu=") + m->cpu;
    if (*m->features) text += std::string(" -mattr=") + m->features;
    return text + (*m->options ? " " : "") + m->options + "\n";
  }
  throw Stop{exit_bad_input, "the file has no such module; --list shows them [bad-option]"};
}

std::string llvm(const cotile_engine_file* file, const Options& options) {
  std::vector<cotile_engine_binding> bindings;
  for (const auto& [name, value] : options.values) bindings.push_back({name.c_str(), value});
  char* text = nullptr;
  std::size_t size = 0;
  check(cotile_engine_emit(file, options.module, options.triple, bindings.data(), bindings.size(),
                           &text, &size));
  std::unique_ptr<char, void (*)(char*)> owner(text, cotile_engine_free);
  return {text, size};
}

std::string run(const Options& options) {
  if (options.mode == "-h" || options.mode == "--help") return usage;
  if (options.mode == "--version") {
    return "cotile-engine reads cotile-ir 1 to " + std::to_string(cotile_engine_ir_version()) +
           "\n";
  }
  std::string text = read_all(options.file);
  cotile_engine_file* file = nullptr;
  check(cotile_engine_read(text.data(), text.size(), options.file, &file));
  std::unique_ptr<cotile_engine_file, void (*)(cotile_engine_file*)> owner(file,
                                                                           cotile_engine_close);
  if (options.mode == "--list") return listing(file);
  return options.mode == "--flags" ? flags(file, options.module) : llvm(file, options);
}

}  // namespace

int main(int count, char** words) {
  try {
    Options options = parse(words + (count > 0));
    write_all(options, run(options));
    return 0;
  } catch (const Stop& stop) {
    std::fprintf(stderr, "cotile-engine: error: %s\n", stop.message.c_str());
    if (stop.status == exit_usage) std::fputs("Try 'cotile-engine --help'.\n", stderr);
    return stop.status;
  } catch (const std::bad_alloc&) {
    std::fputs("cotile-engine: error: out of memory [too-large]\n", stderr);
    return exit_bad_input;
  }
}
