// Recursion over graphs of any depth, from a stack of any size.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace segfold::ir {

/// Whether the current stack is known to have room for any one step of planning, or for a kernel.
bool has_stack_room();
/// Runs `work` on a new thread, and waits for it. The thread has a large stack and the default
/// floating-point mode, and takes none of the host's signals.
void on_new_stack(const std::function<void()>& work);

/// Wraps each recursive step, and moves to a new stack before the current one can overflow.
template <class Step>
std::invoke_result_t<Step> with_stack_room(Step step) {
  using Result = std::invoke_result_t<Step>;
  if (has_stack_room()) return step();
  if constexpr (std::is_void_v<Result>) {
    on_new_stack(step);
  } else {
    std::optional<Result> result;
    on_new_stack([&] { result.emplace(step()); });
    return *std::move(result);
  }
}

}  // namespace segfold::ir
