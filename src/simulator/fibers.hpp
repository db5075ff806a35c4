// One fiber for each thread of a block, with stacks that are kept from launch to launch.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/stack_context.hpp>
#include <cstddef>
#include <vector>

namespace segfold::simulator {

/// Unlike `boost::context::fiber`, these are abandoned without unwinding, and restart for free.
class Fibers {
 public:
  /// The code that called `restart`, as a target of `switch_to`.
  static constexpr int host = -1;
  /// Must leave by `switch_to`, and never return.
  using Body = void (*)(void* argument);

  /// Abandons every fiber, and makes `count` new ones that will start in `body`.
  void restart(int count, Body body, void* argument);
  void switch_to(int target);

 private:
  struct Fiber {
    boost::context::detail::fcontext_t context = nullptr;
    boost::context::stack_context stack;
  };

  static void start(boost::context::detail::transfer_t from);
  void arrive(boost::context::detail::transfer_t from);
  Fiber& fiber(int index) { return fibers_[index - host]; }

  std::vector<Fiber> fibers_{1};
  int current_ = host;
  int previous_ = host;
  Body body_ = nullptr;
  void* argument_ = nullptr;
};

}  // namespace segfold::simulator

/// For functions that are on a fiber's stack when it is abandoned: ThreadSanitizer would keep
/// their frames in its record of the call stack for ever.
#ifdef __clang__
#define SEGFOLD_ABANDONED __attribute__((disable_sanitizer_instrumentation))
#else
#define SEGFOLD_ABANDONED __attribute__((no_sanitize("thread", "address")))
#endif
