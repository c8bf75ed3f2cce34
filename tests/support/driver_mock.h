// `PASS` hands a call of a mock driver to Python: see driver_mock.py.
#include <stdint.h>

static int (*handler)(const char* name, const uint64_t* words, int count);

void mock_install(int (*given)(const char*, const uint64_t*, int)) { handler = given; }

#define W(value) ((uint64_t)(value))
#define PASS(...)                          \
  const uint64_t words[] = {__VA_ARGS__};  \
  return handler(__func__, words, sizeof words / sizeof *words)
