// A C caller of kernels.co's export. It prints only the checks that fail.
#define _POSIX_C_SOURCE 200809L
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "odd.h"

static int failures;
#define CHECK(fact) \
  if (!(fact)) failures += printf("line %d: %s\n", __LINE__, odd_last_error())
#define REFUSED(call, status, text) CHECK((call) == status && strstr(odd_last_error(), text))

typedef cotile_const_f32_2d In;
typedef cotile_f32_2d Out;

static const float x[6] = {1, 2, 3, 4, 5, 6};
static const In plain = {x, {2, 3}, NULL};

static void strides(void) {
  float y[12] = {0};
  const int64_t backwards[] = {-3, -1}, gaps[] = {1, 4}, same[] = {0, 0};
  CHECK(!odd_scale((In){x + 5, {2, 3}, backwards}, (Out){y, {2, 3}, gaps}, 2, NULL));
  const float wanted[12] = {12, 6, 0, 0, 10, 4, 0, 0, 8, 2, 0, 0};
  CHECK(!memcmp(y, wanted, sizeof y));
  CHECK(!odd_scale((In){x + 1, {2, 3}, same}, (Out){y, {2, 3}, NULL}, 3, NULL) && y[5] == 6);
  CHECK(!odd_scale((In){NULL, {0, 3}, NULL}, (Out){NULL, {0, 3}, NULL}, 1, NULL));
  REFUSED(odd_scale(plain, (Out){y, {2, 3}, same}, 1, NULL), COTILE_BAD_ARGUMENT,
          "scale: argument 'y' overlaps itself");
}

static void refusals(void) {
  float y[6] = {0};
  const Out out = {y, {2, 3}, NULL};
  const int64_t huge[] = {INT64_MIN, 1}, same[] = {0, 0};
  const cotile_status bad = COTILE_BAD_ARGUMENT;
  REFUSED(odd_scale((In){x, {3, 2}, NULL}, out, 1, NULL), bad, "[argument-shape]");
  REFUSED(odd_scale((In){x, {2, -3}, NULL}, out, 1, NULL), bad, "negative extent -3");
  REFUSED(odd_scale((In){NULL, {2, 3}, NULL}, out, 1, NULL), bad, "'x' is a null pointer");
  REFUSED(odd_scale((In){x, {2, 3}, huge}, out, 1, NULL), bad, "'x' spans more");
  REFUSED(odd_scale((In){x, {INT64_MAX, 9}, NULL}, out, 1, NULL), bad, "'x' spans more");
  REFUSED(odd_scale((In){x, {INT64_MAX, 1}, same}, out, 1, NULL), bad, "2^62 elements");
  REFUSED(odd_scale(plain, out, 1, &(cotile_options){.reserved[3] = 1}), bad, "reserved[3]");
  REFUSED(odd_scale(plain, out, 1, &(cotile_options){.stream = y}), bad, "'stream'");
  REFUSED(odd_scale(plain, out, 1, &(cotile_options){.target = "cuda"}), COTILE_UNSUPPORTED,
          "no code for 'cuda'");
  REFUSED(odd_call(3, NULL, 0, NULL, NULL), bad, "there is no kernel 3");
  REFUSED(odd_call(0, NULL, 3, NULL, NULL), bad, "takes 3 arguments, but got 0");
  REFUSED(odd_set_num_threads(0), bad, "not 0");
  CHECK(y[0] == 0 && y[5] == 0);
}

static void hear(const cotile_report *report, void *context) {
  sprintf(context, "%d %s %s:%d", report->status, report->code, report->file, report->line);
}

static void results(void) {
  const uint16_t halves[] = {0x3fc0, 0xc000};
  cotile_f32_2d made;
  CHECK(!odd_free_((cotile_const_bf16_1d){halves, {2}, NULL}, -7, &made, NULL));
  CHECK(made.shape[0] == 2 && made.shape[1] == 2 && !made.strides);
  CHECK(!memcmp(made.data, (float[]){1.5f, -7, -2, -7}, 4 * sizeof(float)));
  odd_free(made.data);
  CHECK(odd_free_((cotile_const_bf16_1d){NULL, {2}, NULL}, 0, &made, NULL) && !made.data);
  odd_free(made.data);

  cotile_value both[2] = {{(void *)halves, 17, 1, 1, {2}, {2}}};
  CHECK(!odd_call(1, both, 2, both, NULL) && both[0].rank == 2);
  odd_free(both[0].data);

  const int32_t values[] = {10, 11, 12, 3};
  const cotile_const_i32_1d all = {values, {4}, NULL}, last = {values + 3, {1}, NULL};
  int32_t picked;
  CHECK(!odd_pick(all, last, true, &picked, NULL) && picked == 3);
  CHECK(!odd_pick(all, last, false, &picked, NULL) && picked == -1);
  REFUSED(odd_pick(all, last, true, NULL, NULL), COTILE_BAD_ARGUMENT, "its result");
  char heard[99] = "";
  REFUSED(odd_pick(all, all, true, &picked, &(cotile_options){.report = hear, .context = heard}),
          COTILE_CHECK_FAILED, "index 10");
  CHECK(!strcmp(heard, "2 index-outside kernels.co:18"));
}

// Each thread sees its own results and its own errors.
static void *work(void *number) {
  const int n = *(int *)number;
  char text[32];
  sprintf(text, "negative extent %d ", -n);
  for (int turn = 0; turn < 200; ++turn) {
    float y[6];
    if (odd_scale(plain, (Out){y, {2, 3}, NULL}, n, NULL) || y[5] != 6 * n) return number;
    odd_scale((In){x, {2, -n}, NULL}, (Out){y, {2, 3}, NULL}, n, NULL);
    if (!strstr(odd_last_error(), text)) return number;
  }
  return NULL;
}

// The helper threads have started under the usual mode.
static void rounding(void) {
  enum { ROWS = 256, COLUMNS = 4096 };
  static float y[ROWS][COLUMNS];
  const float tenth[COLUMNS] = {0.1f};
  const In in = {tenth, {ROWS, COLUMNS}, (const int64_t[]){0, 1}};
  int unlike = 0;
  for (int turn = 0; turn < 40; ++turn) {
    fesetround(turn % 2 ? FE_UPWARD : FE_DOWNWARD);
    CHECK(!odd_scale(in, (Out){y[0], {ROWS, COLUMNS}, NULL}, 0.3f, NULL));
    for (int row = 0; row < ROWS; ++row) unlike += y[row][0] != y[0][0];
  }
  fesetround(FE_TONEAREST);
  CHECK(!unlike);
}

// A helper thread that took the signal would end the process.
static void signals(void) {
  sigset_t wanted, before;
  int got;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &wanted, &before);
  CHECK(!sigismember(&before, SIGTERM));
  CHECK(!kill(getpid(), SIGTERM) && !sigwait(&wanted, &got));
}

int main(void) {
  pthread_t threads[4];
  int numbers[] = {1, 2, 3, 4};
  for (int n = 0; n < 4; ++n) pthread_create(&threads[n], NULL, work, &numbers[n]);
  CHECK(!odd_set_num_threads(3) && odd_get_num_threads() == 3);
  for (int n = 0; n < 4; ++n) {
    void *wrong;
    CHECK(!pthread_join(threads[n], &wrong) && !wrong);
  }
  CHECK(!*odd_last_error() && odd_abi_version() == COTILE_ABI_VERSION);
  strides();
  refusals();
  results();
  rounding();
  signals();
  return failures != 0;
}
