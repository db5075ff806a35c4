// When kernels are unloaded from a GPU.
#include <fmt/format.h>

#include <chrono>
#include <optional>
#include <thread>

#include "segfold/segfold.hpp"
#include "tests/interop/caller.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

/// It includes no header, and so compiles in milliseconds.
codegen::Executable adding(int number) {
  codegen::Launch launch = hand_written("", 1, 1);
  launch.source = fmt::format(
      R"(struct Words {{ unsigned long long data, others[4]; }};
extern "C" __global__ void by_hand(const Words words) {{
  asm volatile("red.global.add.u32 [%0], {};" : : "l"(words.data) : "memory");
}})",
      number);
  return executable_of({launch});
}

TEST_CASE("the number of loaded kernels is bounded, and none goes before its work has run") {
  const Card card;
  const Stream stream(card);
  const Numbers sum(card.backend, 1);
  const std::int64_t before = modules_held();
  const auto kept = card.backend.load(adding(0));
  constexpr int kernels = 100;
  const bool runs = GENERATE(true, false);
  for (int number = 1; number <= kernels; ++number) {
    const auto loaded = card.backend.load(adding(number));
    runs ? enqueue(*loaded, sum.data(), 0, stream.handle()) : card.backend.unload_unused(nullptr);
  }
  CHECK(modules_held() - before <= 1 + 64 + 32);
  enqueue(*kept, sum.data(), 0, stream.handle());
  card.backend.release_idle();
  CHECK(modules_held() - before == 1);
  CHECK(sum.read(stream.handle())[0] == (runs ? kernels * (kernels + 1) / 2 : 0));
}

TEST_CASE("a program that is made again and again loads its kernel once") {
  const Card card;
  const std::int64_t before = calls<&cuda::Driver::load_module>;
  for (int i = 0; i < 100; ++i) card.backend.load(adding(1));
  CHECK(calls<&cuda::Driver::load_module> == before + 1);
}

TEST_CASE("a graph keeps its kernels loaded for as long as it lives") {
  const Card card;
  const Stream stream(card);
  const Numbers sum(card.backend, 1);
  const std::int64_t before = modules_held();
  std::optional<Graph> graph;
  graph.emplace(stream,
                [&] { enqueue(*card.backend.load(adding(5)), sum.data(), 0, stream.handle()); });
  card.backend.release_idle();
  graph->replay(stream);
  graph->replay(stream);
  graph.reset();
  card.backend.release_idle();
  CHECK(sum.read(stream.handle())[0] == 10);

  // A real driver tells us of the graph's end from a thread of its own.
  for (int tries = 0; tries < 10'000 && modules_held() != before; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    card.backend.release_idle();
  }
  CHECK(modules_held() == before);
}

TEST_CASE("one call gives back all that is idle on a GPU") {
  const Card card;
  const std::pair before(blocks_held(), modules_held());
  const auto total = [&] {
    const auto program = jit([](Array<float, 1> xs) { return sum(xs); });
    const auto xs = card.device.upload(std::vector<float>(50000, 1));
    return program.with({.strategy = Strategy::large_segment})(xs).item();
  };
  CHECK(total() == 50000);
  CHECK(std::pair(blocks_held(), modules_held()) > before);
  release_idle_memory();
  CHECK(std::pair(blocks_held(), modules_held()) == before);
  CHECK(total() == 50000);
}

}  // namespace
}  // namespace segfold::test
