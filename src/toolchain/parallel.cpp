#include <algorithm>
#include <atomic>
#include <future>

#include "ir/signals.hpp"
#include "src/toolchain.hpp"

namespace segfold::runtime {
namespace {

/// Each takes a thread and some tens of megabytes, and a plan may have hundreds of kernels.
constexpr std::size_t max_parallel_compilations = 8;

}  // namespace

void compile_in_parallel(std::size_t count, const std::function<void(std::size_t)>& compile) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) compile(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, max_parallel_compilations)) {
    const ir::BlockedSignals blocked;
    // Deferred if no thread can be started.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace segfold::runtime
