// Tracing and calls on small stacks.
#include <pthread.h>

#include <csignal>
#include <future>

#include "ir/stack_room.hpp"
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

/// Returns what `work` does, from a thread with a stack of 64 KiB.
template <class Work>
auto on_small_stack(Work work) {
  using Task = std::packaged_task<decltype(work())()>;
  Task task(work);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::max<std::size_t>(64 << 10, PTHREAD_STACK_MIN));
  pthread_t thread{};
  const auto run = [](void* given) -> void* {
    (*static_cast<Task*>(given))();
    return nullptr;
  };
  REQUIRE(pthread_create(&thread, &attributes, run, &task) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return task.get_future().get();
}

/// 3,000 operations, each of which needs the one before.
template <class X>
X long_chain(X x) {
  for (unsigned step = 0; step < 1000; ++step) x = (x ^ (x >> 3U)) + 7U;
  return x;
}

}  // namespace

TEST_CASE("a long program is traced, planned, run and destroyed on a small stack", "[hosts]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto results = on_small_stack([&] {
      const auto program = sf::jit(
          [](sf::Array<unsigned, 1> xs) { return sf::map(xs, long_chain<sf::Scalar<unsigned>>); });
      const decltype(program) reread(
          sf::dynamic::Program(sf::dynamic::Definition::parse(program.text())));
      return reread(device.upload({1U, 2U})).to_vector();
    });
    CHECK(results == std::vector{long_chain(1U), long_chain(2U)});
  }
}

TEST_CASE("a kernel whose frame is larger than the stack runs", "[hosts]") {
  constexpr int width = 24;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto results = on_small_stack([&] {
      const auto program = sf::jit([](sf::Segments runs, sf::Array<std::int64_t, 1> xs) {
        return sf::concat(sf::map(sf::split(xs, runs), [](auto row) {
          sf::Scalar<std::int64_t> total;
          for (int k = 1; k <= width; ++k) total += sf::sum(row * k);
          return row + total;
        }));
      });
      return program(device.segments(device.upload({0, 2, 3})),
                     device.upload<std::int64_t>({1, 2, 4}))
          .to_vector();
    });
    CHECK(results == std::vector<std::int64_t>{901, 902, 1204});
  }
}

TEST_CASE("the thread with the large stack takes no signals", "[hosts]") {
  const auto is_blocked = [](int number) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, number) == 1;
  };
  for (const int number : {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGUSR1, SIGRTMIN}) {
    CAPTURE(number);
    const bool before = is_blocked(number);
    bool inside = false;
    sf::ir::on_new_stack([&] { inside = is_blocked(number); });
    CHECK(inside);
    CHECK(is_blocked(number) == before);
  }
}
