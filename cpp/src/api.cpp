// The C interface, which turns every exception into a status and a message.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

#include "model.h"

struct cotile_engine_file {
  std::string name;
  cotile::engine::File content;
  std::vector<cotile_engine_module> modules;
  std::vector<cotile_engine_constant> constants;
};

namespace cotile::engine {
namespace {

// Of a fixed size, so that reporting cannot fail.
thread_local char last_error[1024];

cotile_engine_status record(cotile_engine_status status, const char* file, Place place,
                            const char* message) {
  if (place.line) {
    std::snprintf(last_error, sizeof last_error, "%.400s:%zu:%zu: %.560s", file, place.line,
                  place.column, message);
  } else {
    std::snprintf(last_error, sizeof last_error, "%.400s: %.560s", file, message);
  }
  return status;
}

template <class Action>
cotile_engine_status guarded(const char* file, Action action) noexcept {
  try {
    action();
    return COTILE_ENGINE_OK;
  } catch (const Error& error) {
    return record(error.status, file, error.place, error.message.c_str());
  } catch (const std::bad_alloc&) {
    return record(COTILE_ENGINE_TOO_LARGE, file, {}, "out of memory");
  } catch (const std::exception& error) {
    return record(COTILE_ENGINE_INTERNAL, file, {}, error.what());
  }
}

[[noreturn]] void bad_option(Pieces message) { fail(COTILE_ENGINE_BAD_OPTION, {}, message); }

template <class Rows>
std::string names_of(const Rows& rows) {
  std::vector<std::string> names;
  for (const auto& row : rows) names.emplace_back(row.name);
  return names.empty() ? "none" : join(names);
}

const Module& choose_module(const File& file, const char* name) {
  const Module* module = name ? find(file.modules, name) : &file.modules.at(0);
  if (module) return *module;
  bad_option({"the file has no module ", shown(name), "; choose one of ", names_of(file.modules)});
}

Text choose_triple(Text stated, const char* given) {
  if (!stated.empty() && given) bad_option({"the file is for ", stated, "; give no triple"});
  Text triple = given ? given : stated;
  if (!triple.empty()) return triple;
  bad_option(
      {"the file does not name its target; give a triple, such as "
       "x86_64-unknown-linux-gnu"});
}

const Dialect& dialect_of(Text triple) {
  const Dialect* dialect = find(dialects, triple.substr(0, triple.find('-')));
  if (dialect && is_spelled(triple, "-.")) return *dialect;
  bad_option({"there is no dialect for the triple ", shown(triple),
              "; a triple starts with one of ", names_of(dialects)});
}

ByName<std::int64_t> bind(const File& file, std::span<const cotile_engine_binding> given) {
  ByName<std::int64_t> bound;
  for (auto [name, value] : given) {
    if (!name) bad_option({"a binding has no name"});
    const Constant* constant = find(file.constants, name);
    if (!constant) {
      fail(COTILE_ENGINE_UNKNOWN_CONSTANT, {},
           {"the file has no open constant ", shown(name),
            "; its open constants are: ", names_of(file.constants)});
    }
    if (value < constant->least || value > constant->most) {
      fail(COTILE_ENGINE_CONSTANT_RANGE, {},
           {name, " cannot be ", std::to_string(value), "; give an integer, ",
            std::to_string(constant->least), " to ", std::to_string(constant->most)});
    }
    if (!bound.emplace(name, value).second) bad_option({name, " is bound twice"});
  }
  std::vector<std::string> unbound;
  for (const Constant& constant : file.constants) {
    if (!bound.contains(constant.name)) unbound.push_back(constant.name);
  }
  if (unbound.empty()) return bound;
  fail(COTILE_ENGINE_UNBOUND_CONSTANT, {},
       {"no value is bound to ", join(unbound), "; bind every open constant"});
}

cotile_engine_file* open_file(Text text, const char* name) {
  if (text.size() > COTILE_ENGINE_MAX_INPUT) {
    fail(COTILE_ENGINE_TOO_LARGE, {},
         {"the text is longer than ", std::to_string(COTILE_ENGINE_MAX_INPUT >> 20), " MiB"});
  }
  auto file = std::make_unique<cotile_engine_file>();
  file->name = name;
  file->content = read_file(text);
  for (const Module& m : file->content.modules) {
    file->modules.push_back(
        {m.name.c_str(), m.triple.c_str(), m.cpu.c_str(), m.features.c_str(), m.options.c_str()});
  }
  for (const Constant& c : file->content.constants) {
    // A type's name is a whole string literal, and so ends in a zero byte.
    file->constants.push_back({c.name.c_str(), c.type.element->name.data(), c.least, c.most});
  }
  return file.release();
}

}  // namespace
}  // namespace cotile::engine

namespace engine = cotile::engine;

int cotile_engine_ir_version() { return engine::newest_version; }

const char* cotile_engine_error() { return engine::last_error; }

const char* cotile_engine_status_name(int status) {
  static constexpr const char* names[] = {
      "ok",         "ir-syntax",        "ir-version",       "ir-checksum",
      "invalid-ir", "unknown-constant", "unbound-constant", "constant-range",
      "bad-option", "too-large",        "internal"};
  return status >= 0 && status < std::ssize(names) ? names[status] : "unknown";
}

cotile_engine_status cotile_engine_read(const char* text, size_t size, const char* name,
                                        cotile_engine_file** file) {
  if (file) *file = nullptr;
  if (!name) name = "<ir>";
  return engine::guarded(name, [&] {
    if (!file || (!text && size)) engine::bad_option({"`text` or `file` is null"});
    *file = engine::open_file({text, size}, name);
  });
}

void cotile_engine_close(cotile_engine_file* file) { delete file; }

const cotile_engine_module* cotile_engine_module_at(const cotile_engine_file* file, size_t index) {
  return file && index < file->modules.size() ? &file->modules[index] : nullptr;
}

const cotile_engine_constant* cotile_engine_constant_at(const cotile_engine_file* file,
                                                        size_t index) {
  return file && index < file->constants.size() ? &file->constants[index] : nullptr;
}

cotile_engine_status cotile_engine_emit(const cotile_engine_file* file, const char* module,
                                        const char* triple, const cotile_engine_binding* bindings,
                                        size_t count, char** text, size_t* size) {
  if (text) *text = nullptr;
  if (size) *size = 0;
  return engine::guarded(file ? file->name.c_str() : "<ir>", [&] {
    if (!file || !text || (!bindings && count)) {
      engine::bad_option({"`file`, `bindings` or `text` is null"});
    }
    const engine::Module& chosen = engine::choose_module(file->content, module);
    engine::Text target = engine::choose_triple(chosen.triple, triple);
    const engine::Dialect& dialect = engine::dialect_of(target);
    auto bound = engine::bind(file->content, {bindings, count});
    std::string llvm = engine::print_module(chosen, target, dialect, bound);
    *text = static_cast<char*>(std::malloc(llvm.size() + 1));
    if (!*text) throw std::bad_alloc();
    std::memcpy(*text, llvm.c_str(), llvm.size() + 1);
    if (size) *size = llvm.size();
  });
}

void cotile_engine_free(char* text) { std::free(text); }
