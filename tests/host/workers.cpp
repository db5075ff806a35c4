// The threads that CPU work runs on. These tests are hidden, because they need a process in which
// no earlier test has started those threads.
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "src/cpu/threads.hpp"
#include "src/toolchain.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

bool blocks(int signal) {
  sigset_t signals;
  pthread_sigmask(SIG_BLOCK, nullptr, &signals);
  return sigismember(&signals, signal) == 1;
}

/// Whether `run` spreads its tasks over `threads` threads, of which only the caller takes signals.
/// It hangs if there are fewer.
template <class Run>
bool only_the_caller_takes_signals(int threads, Run run) {
  std::latch all_there(threads);
  std::atomic<bool> right = true;
  run([&, caller = std::this_thread::get_id()] {
    const bool is_ours = std::this_thread::get_id() != caller;
    for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGRTMIN})
      if (blocks(signal) != is_ours) right = false;
    if (blocks(SIGSEGV)) right = false;
    all_there.arrive_and_wait();
  });
  return right && !blocks(SIGINT);
}

bool spreads_over_all_cores() {
  const int cores = tbb::info::default_concurrency();
  return only_the_caller_takes_signals(cores, [&](const auto& task) {
    runtime::cpu::parallel_for(cores, [&](std::int64_t, std::int64_t) { task(); });
  });
}

bool stays_on_the_caller() {
  int calls = 0;
  runtime::cpu::parallel_for(1000, [&](std::int64_t, std::int64_t) { ++calls; });
  return calls == 1;
}

TEST_CASE("A child forked before any parallel call uses all cores", "[.][workers]") {
  REQUIRE(ScaledSum(102).is_right());  // one task
  CHECK(holds_in_child([] { return spreads_over_all_cores() && spreads_over_all_cores(); }));
  CHECK(holds_in_child([] { return holds_in_child(spreads_over_all_cores); }));
}

TEST_CASE("A child forked after oneTBB has started does without it", "[.][workers]") {
  CHECK(holds_in_child([] {
    std::thread(spreads_over_all_cores).join();
    return holds_in_child(
        [] { return stays_on_the_caller() && holds_in_child(stays_on_the_caller); });
  }));
  CHECK(holds_in_child([] {
    tbb::parallel_for(0, 1000, [](int) {});
    return holds_in_child(stays_on_the_caller);
  }));
}

TEST_CASE("Threads that compile take none of the host's signals", "[.][workers]") {
  CHECK(only_the_caller_takes_signals(
      4, [](const auto& task) { runtime::compile_in_parallel(4, [&](std::size_t) { task(); }); }));
}

}  // namespace
}  // namespace segfold::test::host
