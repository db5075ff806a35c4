#include "src/cpu/threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <atomic>
#include <thread>
#include <utility>

#include "ir/fail.hpp"
#include "ir/signals.hpp"
#include "segfold/threads.hpp"
#include "src/once_map.hpp"

namespace segfold::runtime::cpu {
namespace {

using Body = std::function<void(std::int64_t, std::int64_t)>;

std::atomic<bool> started = false;
/// A child has none of oneTBB's threads, and may have inherited its locks while they were held.
bool lost_workers = false;

void after_fork() {
  const bool host_started =
      tbb::this_task_arena::current_thread_index() != tbb::task_arena::not_initialized;
  lost_workers = started || host_started;
  started = lost_workers;
}

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, after_fork);

/// Both are null or 0 unless `set_num_threads` has left cores unused.
std::atomic<int> thread_limit = 0;
std::atomic<tbb::task_arena*> limited_arena = nullptr;

void spread_in_arena(std::int64_t tasks, const Body& body) {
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

void spread(std::int64_t tasks, const Body& body) {
  tbb::task_arena* arena = limited_arena;
  if (arena == nullptr) return spread_in_arena(tasks, body);
  arena->execute([&] { spread_in_arena(tasks, body); });
}

}  // namespace

void parallel_for(std::int64_t tasks, const Body& body) {
  if (tasks <= 1 || lost_workers || thread_limit == 1) return body(0, tasks);
  if (!started) started = true;
  static std::atomic<int> unseen_workers = tbb::info::default_concurrency() - 1;
  if (unseen_workers <= 0) return spread(tasks, body);

  // oneTBB may start a worker whenever the caller is in its scheduler. The caller still takes
  // signals while it computes, which can be long.
  const ir::BlockedSignals blocked;
  spread(tasks, [&, caller = std::this_thread::get_id()](std::int64_t begin, std::int64_t end) {
    if (std::this_thread::get_id() == caller) {
      const ir::BlockedSignals as_the_host_had_them(blocked.before());
      return body(begin, end);
    }
    thread_local bool seen = false;
    if (!std::exchange(seen, true)) --unseen_workers;
    body(begin, end);
  });
}

}  // namespace segfold::runtime::cpu

void segfold::set_num_threads(int count) {
  using namespace runtime::cpu;
  if (count < 1) fail("set_num_threads: the count must be at least 1, and is {}", count);
  // Arenas are kept for good, since calls may be running in them.
  static auto& arenas = *new runtime::OnceMap<int, tbb::task_arena*>;
  const bool limits = count < tbb::info::default_concurrency();
  limited_arena = limits ? arenas.get(count, [&] { return new tbb::task_arena(count); }) : nullptr;
  thread_limit = limits ? count : 0;
}

int segfold::get_num_threads() {
  const int limit = runtime::cpu::thread_limit;
  return limit > 0 ? limit : tbb::info::default_concurrency();
}
