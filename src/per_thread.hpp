#pragma once

#include <pthread.h>

#include <utility>

#include "ir/fail.hpp"

namespace segfold::runtime {

/// The calling thread's own `T`. Unlike a `thread_local` object, it is there for the host's static
/// and thread-local destructors: a key's destructor runs after those, and not at all in `exit`.
/// Not inlined, or the compiler looks the variable up again at each use.
template <class T>
[[gnu::noinline]] T& per_thread() {
  thread_local T* object = nullptr;
  if (object != nullptr) return *object;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void*) { delete std::exchange(object, nullptr); }) != 0)
      fail("cannot make a thread-specific key");
    return made;
  }();
  object = new T;
  pthread_setspecific(key, object);
  return *object;
}

}  // namespace segfold::runtime
