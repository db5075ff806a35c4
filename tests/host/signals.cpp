// A host program keeps its own handling of signals while kernels compile.
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <future>

#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

std::atomic<int> received = 0;

void count_signal(int /*number*/, siginfo_t* /*details*/, void* /*context*/) { ++received; }

rlim_t stack_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return limit.rlim_cur;
}

TEST_CASE_METHOD(Sandbox, "Compiling leaves signal handlers and the stack limit alone") {
  const int number = GENERATE(SIGINT, SIGTERM);
  CHECK(holds_in_child([number] {
    struct sigaction action = {};
    action.sa_sigaction = count_signal;
    action.sa_flags = SA_SIGINFO;
    sigaction(number, &action, nullptr);
    const rlim_t limit = stack_limit();

    const ScaledSum sum(301);
    auto compiled = std::async(std::launch::async, [&] {
      return sum.is_right() &&
             (!SEGFOLD_HAS_CUDA || sum.is_right(3, 100, dynamic::Device::simulator()));
    });
    int sent = 0;
    bool kept_limit = true;
    do {
      raise(number);
      ++sent;
      kept_limit &= stack_limit() == limit;
    } while (compiled.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready);

    sigaction(number, nullptr, &action);
    return compiled.get() && received == sent && kept_limit &&
           (action.sa_flags & (SA_SIGINFO | SA_RESTART)) == SA_SIGINFO;
  }));
}

}  // namespace
}  // namespace segfold::test::host
