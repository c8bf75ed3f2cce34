// How C++ code stops at a failed check.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

namespace cotile {

struct Frame;

// The `call` that this thread is running, or null in host code.
inline thread_local Frame* running_call = nullptr;

// A kernel, or a simulator, may write to standard output after this.
inline void flush_output() {
  std::cout.flush();
  std::fflush(stdout);
}

[[noreturn]] inline void exit_failed() {
  flush_output();
  std::exit(1);
}

// In host code, end the program with status 1. Inside a `call`, fail the launch.
[[noreturn]] inline void fail(const std::string& message, const char* file = nullptr,
                              int line = 0) {
  std::string place = file ? file + (":" + std::to_string(line)) + ": " : "";
  if (running_call) throw std::runtime_error(place + message);
  flush_output();
  std::fprintf(stderr, "%serror: %s\n", place.c_str(), message.c_str());
  exit_failed();
}

}  // namespace cotile
