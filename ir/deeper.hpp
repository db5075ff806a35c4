// Recursion over graphs of any depth.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace segfold::ir {

/// Recursive steps that the current stack still has room for.
int& stack_room();
/// Runs `work` on a new thread with a large stack, and waits for it.
void on_new_stack(const std::function<void()>& work);

/// Wraps each recursive step, and moves to a new stack before the current one can overflow.
template <class Step>
std::invoke_result_t<Step> deeper(Step step) {
  using Result = std::invoke_result_t<Step>;
  struct Level {
    int& room = --stack_room();
    ~Level() { ++room; }
  } const level;
  if (level.room > 0) return step();
  if constexpr (std::is_void_v<Result>) {
    on_new_stack(step);
  } else {
    std::optional<Result> result;
    on_new_stack([&] { result.emplace(step()); });
    return *std::move(result);
  }
}

}  // namespace segfold::ir
