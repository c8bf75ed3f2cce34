// What this process may use: instructions, threads, and the library's own code.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>

// AMX's bit of XCR0 is not enough: Linux must also offer its registers to processes.
enum { SUPPORTED_STATE = 0x1021, AMX_STATE = 1 << 18 };

static bool has_features(const Feature *feature) {
  for (; feature->bits; ++feature) {
    unsigned r[4];
    if (!__get_cpuid_count(feature->leaf, feature->subleaf, r, r + 1, r + 2, r + 3) ||
        (r[feature->reg] & feature->bits) != feature->bits)
      return false;
  }
  return true;
}

// A variant that needs saved state lists OSXSAVE, without which `xgetbv` would fault.
static bool can_execute(const Variant *variant) {
  if (!has_features(variant->features)) return false;
  uint32_t low = 0, high;
  if (variant->saved_state) __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  if ((low & variant->saved_state) != variant->saved_state) return false;
  if (!(variant->saved_state & AMX_STATE)) return true;
  uint64_t offered;
  return !syscall(SYS_arch_prctl, SUPPORTED_STATE, &offered) && offered & AMX_STATE;
}
#else
static bool can_execute(const Variant *variant) { return variant; }
#endif

// Only `threads` changes after `survey_machine`.
static struct {
  bool runs_runtime, runs[VARIANT_COUNT];
  int threads;  // 0 while COTILE_NUM_THREADS is bad.
  char threads_setting[32], cpu_setting[32];
  int chosen;  // The CPU variant that calls use unless they name one, or -1.
} machine;

static void read_numbers(const char *path, long *first, long *second) {
  FILE *file = fopen(path, "re");
  if (!file) return;
  if (fscanf(file, "%ld %ld", first, second) < 1) *first = 0;
  fclose(file);
}

static long usable_cores(void) {
  cpu_set_t usable;
  long count = sched_getaffinity(0, sizeof usable, &usable)
                   ? sysconf(_SC_NPROCESSORS_ONLN)
                   : CPU_COUNT(&usable);
  long quota = 0, period = 0, unused;
  read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
  read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
  if (quota <= 0) read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period);
  if (quota > 0 && period > 0 && (quota - 1) / period < count)
    count = (quota - 1) / period + 1;
  return count < 1 ? 1 : count > MAX_THREADS ? MAX_THREADS : count;
}

static int threads_at_start(void) {
  const char *text = getenv("COTILE_NUM_THREADS");
  if (!text || !*text) return usable_cores();
  snprintf(machine.threads_setting, sizeof machine.threads_setting, "%s", text);
  char *end;
  const long count = strtol(text, &end, 10);
  return end[strspn(end, " \t\n")] || count < 1 || count > MAX_THREADS ? 0 : count;
}

// Helper threads and thread destructors run this code, so `dlclose` must leave it. That
// holds too for a plugin into which the static library has been linked.
static void stay_loaded(void) {
  Dl_info self;
  if (dladdr(&machine, &self) &&
      !dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
    dlerror();
}

static void survey_machine(void) {
  const char *wanted = getenv("COTILE_CPU");
  snprintf(machine.cpu_setting, sizeof machine.cpu_setting, "%s", wanted ? wanted : "");
  machine.chosen = -1;
  for (int n = VARIANT_COUNT; n--;) {
    machine.runs[n] = can_execute(&variants[n]);
    machine.runs_runtime |= machine.runs[n];
    if (machine.runs[n] && !variants[n].vendor &&
        (!*machine.cpu_setting || !strcmp(machine.cpu_setting, variants[n].name)))
      machine.chosen = n;
  }
  machine.threads = threads_at_start();
  if (!machine.runs_runtime) return;
  stay_loaded();
  init_runtime(machine.threads);
}

static void start_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, survey_machine);
}
