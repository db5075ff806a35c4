#include "ir/deeper.hpp"

#include <pthread.h>

#include <exception>
#include <system_error>

#include "ir/fail.hpp"

namespace segfold::ir {
namespace {

// A step takes under 2 KiB when optimised, and several times that under sanitizers.
constexpr std::size_t bytes_per_step = 16 << 10;
constexpr int steps_on_callers_stack = 96;
constexpr int steps_per_new_stack = 8192;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr error;
};

void* run(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  stack_room() = steps_per_new_stack;
  try {
    job.work();
  } catch (...) {
    job.error = std::current_exception();
  }
  return nullptr;
}

}  // namespace

int& stack_room() {
  thread_local int room = steps_on_callers_stack;
  return room;
}

void on_new_stack(const std::function<void()>& work) {
  Job job{work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, steps_per_new_stack * bytes_per_step);
  pthread_t thread;
  const int status = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) {
    fail("cannot start a thread to compile on: {}", std::generic_category().message(status));
  }
  pthread_join(thread, nullptr);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace segfold::ir
