/* Reads cotile's low IR, binds its open constants and writes LLVM text.
 *
 * No function throws, aborts or prints. A file never changes once it is read, so any
 * number of threads may use it at once. docs/engine.md has the details.
 */
#ifndef COTILE_ENGINE_H
#define COTILE_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define COTILE_ENGINE_API __attribute__((visibility("default")))
#else
#define COTILE_ENGINE_API
#endif

/* The longest text that is read, and the longest that is written. */
#define COTILE_ENGINE_MAX_INPUT ((size_t)32 << 20)
#define COTILE_ENGINE_MAX_OUTPUT ((size_t)256 << 20)

#ifdef __cplusplus
extern "C" {
#endif

/* Values are only ever appended. */
typedef enum cotile_engine_status {
  COTILE_ENGINE_OK = 0,
  COTILE_ENGINE_IR_SYNTAX,        /* Cut short, or not in the grammar. */
  COTILE_ENGINE_IR_VERSION,       /* Newer than this engine. */
  COTILE_ENGINE_IR_CHECKSUM,      /* Changed since it was written. */
  COTILE_ENGINE_INVALID_IR,       /* Ill-formed, or not low IR. */
  COTILE_ENGINE_UNKNOWN_CONSTANT, /* A binding names no open constant. */
  COTILE_ENGINE_UNBOUND_CONSTANT, /* An open constant has no binding. */
  COTILE_ENGINE_CONSTANT_RANGE,   /* A value lies outside its constant's range. */
  COTILE_ENGINE_BAD_OPTION,       /* Any other wrong argument. */
  COTILE_ENGINE_TOO_LARGE,        /* Beyond a limit above, or out of memory. */
  COTILE_ENGINE_INTERNAL          /* A fault of the engine. */
} cotile_engine_status;

typedef struct cotile_engine_file cotile_engine_file;

/* One LLVM module. `options` are for LLVM's command line, with spaces between them. */
typedef struct cotile_engine_module {
  const char *name, *triple, *cpu, *features, *options;
} cotile_engine_module;

typedef struct cotile_engine_constant {
  const char *name, *type;
  int64_t least, most;
} cotile_engine_constant;

typedef struct cotile_engine_binding {
  const char* name;
  int64_t value;
} cotile_engine_binding;

/* The newest version of the IR that this engine reads. */
COTILE_ENGINE_API int cotile_engine_ir_version(void);

/* The message of this thread's last failure. It is valid until the next one. */
COTILE_ENGINE_API const char* cotile_engine_error(void);

/* A status as the code of cotile's diagnostics, such as "ir-checksum". */
COTILE_ENGINE_API const char* cotile_engine_status_name(int status);

/* Reads and verifies `size` bytes, which need not outlive the call. `name`, which may
 * be null, stands for them in messages. On failure `*file` is null. */
COTILE_ENGINE_API cotile_engine_status cotile_engine_read(const char* text, size_t size,
                                                          const char* name,
                                                          cotile_engine_file** file);

/* Frees a file, and all that was taken from it but LLVM text. Null is allowed. */
COTILE_ENGINE_API void cotile_engine_close(cotile_engine_file* file);

/* The module or the open constant at `index`, or null past the last. */
COTILE_ENGINE_API const cotile_engine_module* cotile_engine_module_at(
    const cotile_engine_file* file, size_t index);
COTILE_ENGINE_API const cotile_engine_constant* cotile_engine_constant_at(
    const cotile_engine_file* file, size_t index);

/* Writes one module as LLVM text that ends in a zero byte, given one binding for each
 * open constant. A null `module` is the first. `triple` is null, unless the file names
 * no target. `size` may be null. On failure `*text` is null. */
COTILE_ENGINE_API cotile_engine_status cotile_engine_emit(const cotile_engine_file* file,
                                                          const char* module, const char* triple,
                                                          const cotile_engine_binding* bindings,
                                                          size_t count, char** text, size_t* size);

/* Frees LLVM text. Null is allowed. */
COTILE_ENGINE_API void cotile_engine_free(char* text);

#ifdef __cplusplus
}
#endif

#endif
