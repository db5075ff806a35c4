#include "src/simulator/fibers.hpp"

#include <boost/context/protected_fixedsize_stack.hpp>

// AddressSanitizer must be told which stack is in use. These are null without it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* first, std::size_t size);
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** old_bottom,
                                                   std::size_t* old_size);
}
// NOLINTEND(readability-identifier-naming)

namespace segfold::simulator {
namespace {

namespace context = boost::context::detail;

/// The most local memory that a GPU thread can have. Untouched pages cost nothing.
constexpr std::size_t stack_bytes = 512 << 10;
/// Stack tops are spread over a page, or they would all compete for the same cache sets.
constexpr std::size_t stagger_bytes = 448;
constexpr std::size_t page_bytes = 4096;

}  // namespace

void Fibers::restart(int count, Body body, void* argument) {
  body_ = body;
  argument_ = argument;
  while (std::ssize(fibers_) <= count) {
    fibers_.push_back({nullptr, boost::context::protected_fixedsize_stack(stack_bytes).allocate()});
  }
  for (int index = 0; index < count; ++index) {
    char* top = static_cast<char*>(fiber(index).stack.sp) - index * stagger_bytes % page_bytes;
    if (char* bottom = static_cast<char*>(fiber(index).context);
        __asan_unpoison_memory_region != nullptr && bottom != nullptr) {
      __asan_unpoison_memory_region(bottom, top - bottom);  // the abandoned frames
    }
    fiber(index).context = context::make_fcontext(top, stack_bytes - page_bytes, start);
  }
}

SEGFOLD_ABANDONED void Fibers::switch_to(int target) {
  if (target == current_) return;
  previous_ = current_;
  current_ = target;
  const Fiber& next = fiber(target);
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(nullptr, static_cast<char*>(next.stack.sp) - next.stack.size,
                                   next.stack.size);
  }
  arrive(context::jump_fcontext(next.context, this));
}

SEGFOLD_ABANDONED void Fibers::start(context::transfer_t from) {
  auto& fibers = *static_cast<Fibers*>(from.data);
  fibers.arrive(from);
  fibers.body_(fibers.argument_);
}

SEGFOLD_ABANDONED void Fibers::arrive(context::transfer_t from) {
  Fiber& left = fiber(previous_);
  left.context = from.fctx;
  if (__sanitizer_finish_switch_fiber != nullptr) {
    const void* bottom = nullptr;
    __sanitizer_finish_switch_fiber(nullptr, &bottom, &left.stack.size);
    left.stack.sp = const_cast<char*>(static_cast<const char*>(bottom)) + left.stack.size;
  }
}

}  // namespace segfold::simulator
