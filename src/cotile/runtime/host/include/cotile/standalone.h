// The start of a host that holds its CPU kernels and the runtime library itself.
#pragma once

#include <sched.h>

#include "../choreo.h"
#include "launch.h"

// Only this file's assembly names a thunk, and other files may use the same names.
#define COTILE_THUNK static __attribute__((used))

extern "C" void cotile_init(int64_t threads);
extern "C" void cotile_free(void* buffer);

namespace cotile {

// The diagnostic for reports of one site and argument, around their message.
struct Site {
  int32_t site, argument;
  const char *before, *after;
};

inline void print_report(const Report& report, std::initializer_list<Site> sites) {
  for (const Site& known : sites)
    if (known.site == report.site && known.argument == report.argument)
      std::fprintf(stderr, "%s%s%s\n", known.before, report.message, known.after);
}

inline void print_warnings(Report* latest, std::initializer_list<Site> sites) {
  if (!latest) return;
  print_warnings(latest->next, sites);
  print_report(*latest, sites);
  std::free(latest);
}

inline void print_reports(Call* call, std::initializer_list<Site> sites) {
  print_warnings(call->warnings, sites);
  if (call->failed) print_report(call->failure, sites);
}

inline int64_t thread_count(long most) {
  const char* text = std::getenv("COTILE_NUM_THREADS");
  if (!text || !*text) {
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) ? 1 : CPU_COUNT(&usable);
  }
  char* end;
  const long count = std::strtol(text, &end, 10);
  if (*end || count < 1 || count > most)
    fail("COTILE_NUM_THREADS must be a whole number from 1 to " + std::to_string(most));
  return count;
}

// Once in a program, however many of its files hold a copy of the runtime library.
inline void start_runtime(long most_threads) {
  [[maybe_unused]] static const bool started =
      (cotile_init(thread_count(most_threads)), true);
}

}  // namespace cotile
