#include "ir/stack_room.hpp"

#include <pthread.h>

#include <cstdint>
#include <exception>
#include <system_error>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/signals.hpp"

namespace segfold::ir {
namespace {

/// A step takes under 2 KiB when optimised. The rest is for sanitizers and the host's handlers.
constexpr std::size_t least_room = 256 << 10;
constexpr std::size_t new_stack_bytes = 128 << 20;

struct Stack {
  std::uintptr_t lowest = 0;
  std::size_t bytes = 0;
};

/// Empty if the system cannot tell.
Stack find_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(lowest), bytes};
}

struct Job {
  const std::function<void()>& work;
  std::exception_ptr error;
};

void* run(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  const DefaultFloatMode mode;
  try {
    job.work();
  } catch (...) {
    job.error = std::current_exception();
  }
  return nullptr;
}

}  // namespace

bool has_stack_room() {
  thread_local const Stack stack = find_stack();
  // On a fiber the frame lies outside the thread's stack, and the room is unknown.
  const std::uintptr_t room =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return room >= least_room && room <= stack.bytes;
}

void on_new_stack(const std::function<void()>& work) {
  Job job{work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, new_stack_bytes);
  pthread_t thread;
  const int status = [&] {
    const BlockedSignals blocked;
    return pthread_create(&thread, &attributes, run, &job);
  }();
  pthread_attr_destroy(&attributes);
  if (status != 0) {
    fail("cannot start a thread to compile on: {}", std::generic_category().message(status));
  }
  pthread_join(thread, nullptr);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace segfold::ir
