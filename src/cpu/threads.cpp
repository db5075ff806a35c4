#include "src/cpu/threads.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

namespace segfold::runtime::cpu {
namespace {

/// A child has none of oneTBB's threads, and may have inherited its locks while they were held.
bool forked = false;
[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

void parallel_for(std::int64_t tasks, const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (tasks <= 1 || forked) return body(0, tasks);
  // While it waits, the caller must not pick up the host program's tasks: one of them could call
  // us again and take this thread's scratch. Nor may their cancellation cut our work short.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_for(
        tbb::blocked_range<std::int64_t>(0, tasks),
        [&](const tbb::blocked_range<std::int64_t>& range) { body(range.begin(), range.end()); },
        tbb::auto_partitioner(), context);
  });
}

}  // namespace segfold::runtime::cpu
