// How a caller hears of warnings and errors.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// One call of a kernel. `kernel` is null until it is known.
typedef struct Caller {
  const Kernel *kernel;
  const cotile_options *options;
} Caller;

static _Thread_local char latest_failure[2048];

static cotile_status tell(Caller caller, cotile_report report) {
  if (caller.options->report) caller.options->report(&report, caller.options->context);
  if (report.status == COTILE_OK) return COTILE_OK;
  snprintf(latest_failure, sizeof latest_failure, "%s: %s [%s]%s%s",
           caller.kernel ? caller.kernel->name : LIBRARY, report.message, report.code,
           *report.hint ? "\n  hint: " : "", report.hint);
  return report.status;
}

static cotile_report placed(cotile_report report, const Kernel *kernel, int argument) {
  Place place = {"", 0, 0};
  if (kernel) place = argument < 0 ? kernel->place : kernel->params[argument].place;
  report.file = place.file;
  report.line = place.line;
  report.column = place.column;
  return report;
}

// `kind` has the status, the code and the hint. `argument` is a position, or -1.
__attribute__((format(printf, 4, 5))) static cotile_status refuse(
    Caller caller, cotile_report kind, int argument, const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  kind.message = message;
  return tell(caller, placed(kind, caller.kernel, argument));
}

static cotile_report misuse(const char *code, const char *hint) {
  return (cotile_report){.status = COTILE_BAD_ARGUMENT, .code = code, .hint = hint};
}

static cotile_status pass_on(Caller caller, const Code *code, const Report *found) {
  cotile_report report = found->site >= 0 ? code->sites[found->site]
                                          : placed(refusals[-1 - found->site],
                                                   caller.kernel, found->argument);
  report.message = found->message;
  return tell(caller, report);
}

// The list has the latest first.
static void pass_on_warnings(Caller caller, const Code *code, Report *latest) {
  if (!latest) return;
  pass_on_warnings(caller, code, latest->next);
  pass_on(caller, code, latest);
  free(latest);
}
