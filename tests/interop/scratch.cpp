// Who gets which scratch memory and fault words, shown by kernels written by hand.
#include <malloc.h>

#include <atomic>
#include <set>
#include <thread>

#include "src/cuda/fault_words.hpp"
#include "tests/interop/caller.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {
namespace {

/// Reports its scratch and counter addresses. A variant other than 0 is the site of a fault.
codegen::Executable reporter() {
  const std::string body = R"(
  store(data, scratch);
  store(data + 8, counters);
  if (variant != 0) store(faults + 4, u32(variant));)";
  codegen::Executable executable = executable_of({hand_written(body, 1, 1)}, 1000, 4);
  executable.may_fault = true;
  return executable;
}

TEST_CASE("streams and graphs never share scratch or counters") {
  const Card card;
  const auto loaded = card.backend.load(reporter());
  const Stream first(card);
  const Stream second(card);
  const Numbers report(card.backend, 4);
  std::set<std::uint64_t> addresses;
  const auto collect = [&](void* stream) {
    const auto words = report.read(stream);
    addresses.insert(std::uint64_t{words[1]} << 32 | words[0]);
    addresses.insert(std::uint64_t{words[3]} << 32 | words[2]);
  };
  const auto call_on = [&](void* stream) {
    enqueue(*loaded, report.data(), 0, stream);
    collect(stream);
  };
  for (CUstream stream : {first.handle(), second.handle(), first.handle()}) call_on(stream);
  CHECK(addresses.size() == 2 * 2);

  // Two names for the legacy stream, and one name for the streams of two threads.
  for (CUstream stream : {CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) call_on(stream);
  std::thread(call_on, CU_STREAM_PER_THREAD).join();
  CHECK(addresses.size() == 2 * 5);

  const auto capture = [&] { enqueue(*loaded, report.data(), 0, first.handle()); };
  const Graph one(first, capture);
  const Graph other(first, capture);
  for (const Graph* graph : {&one, &other, &one}) {
    graph->replay(first);
    collect(first.handle());
  }
  CHECK(addresses.size() == 2 * 7);
}

TEST_CASE("calls of several kernels from many threads on one stream do not interleave") {
  const Card card;
  const std::string keep = "store(scratch, u32(variant));";
  const std::string give = "store(data + 4 * variant, 2 * load_cached<u32>(scratch));";
  const auto loaded =
      card.backend.load(executable_of({hand_written(keep, 1, 1), hand_written(give, 1, 1)}, 4));
  constexpr int calls = 20000;
  const Numbers results(card.backend, calls);
  std::atomic<int> next = 0;
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int call = next++; call < calls; call = next++) enqueue(*loaded, results.data(), call);
      });
    }
  }
  std::vector<std::uint32_t> expected(calls);
  for (int call = 0; call < calls; ++call) expected[call] = 2 * call;
  CHECK(results.read() == expected);
}

TEST_CASE("a fault is raised once, on the stream that made it") {
  const Card card;
  const auto loaded = card.backend.load(reporter());
  const Stream guilty(card);
  const Stream innocent(card);
  const Numbers report(card.backend, 4);

  enqueue(*loaded, report.data(), ir::FaultSite{ir::FaultKind::index}.bits(), guilty.handle());
  {
    const cuda::ContextScope scope(card.context);
    card.context.driver.synchronize_context();
  }
  CHECK_NOTHROW(innocent.device().synchronize());
  CHECK_THROWS_WITH(guilty.device().synchronize(), mentions("the index is out of range"));
  CHECK_NOTHROW(guilty.device().synchronize());

  const Graph graph(innocent, [&] {
    enqueue(*loaded, report.data(), ir::FaultSite{ir::FaultKind::key}.bits(), innocent.handle());
  });
  graph.replay(guilty);
  CHECK_THROWS_WITH(report.read(guilty.handle()), mentions("the key is out of range"));
  CHECK_NOTHROW(innocent.device().synchronize());
}

TEST_CASE("streams have fault words of their own, whatever their ids") {
  const Card card;
  cuda::FaultWords faults(card.context);
  const CUdeviceptr busy = faults.of_stream(1);
  std::set<CUdeviceptr> words{busy, faults.of_graphs()};
  for (std::uint64_t stream = 1; stream <= 8190; ++stream)
    words.insert(faults.of_stream(8191 * stream));
  CHECK(words.size() == 8192);
  // Past the size of the table, a stream that is in use keeps its words.
  for (std::uint64_t stream = 2; stream < 12; ++stream) {
    CHECK(faults.of_stream(1) == busy);
    const CUdeviceptr reused = faults.of_stream(stream);
    CHECK((reused != busy && words.contains(reused)));
  }
}

TEST_CASE("memory stops growing") {
  const Card card;
  const auto loaded = card.backend.load(reporter());
  const Numbers report(card.backend, 4);
  const Stream stream(card);
  std::function<void()> step;
  SECTION("with short-lived streams") {
    step = [&] { enqueue(*loaded, report.data(), 0, Stream(card).handle()); };
  }
  SECTION("with short-lived graphs") {
    step = [&] {
      Graph(stream, [&] { enqueue(*loaded, report.data(), 0, stream.handle()); }).replay(stream);
      // Not through segfold, which so is never called outside a capture.
      const cuda::ContextScope scope(card.context);
      CALL_DRIVER(card, cuStreamSynchronize, 2000, stream.handle());
    };
  }
  SECTION("with short-lived buffers") {
    step = [&] { enqueue(*loaded, card.backend.allocate(1000, nullptr).get()); };
  }
  const auto blocks_after = [&](int steps) {
    for (int i = 0; i < steps; ++i) step();
    const std::int64_t held = blocks_held();
    card.device.synchronize();
    return held;
  };
  const std::int64_t settled = blocks_after(500);
  // The pool keeps a changing number of blocks, up to 128.
  CHECK(blocks_after(3000) <= settled + 128);
}

TEST_CASE("warm calls hold on to no host memory") {
  const Card card = Card::simulated();  // a real driver's heap is its own affair
  const auto loaded = card.backend.load(reporter());
  const Numbers report(card.backend, 4);
  const auto heap_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) enqueue(*loaded, report.data());
    card.device.synchronize();
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const std::size_t settled = heap_after(2000);
  CHECK(heap_after(runs_long() ? 1'000'000 : 100'000) < settled + 100'000);
}

TEST_CASE("short-lived buffers seldom reach the driver") {
  const Card card;
  const auto churn = [&] {
    for (int i = 0; i < 1000; ++i) card.backend.allocate(1000 + i % 20, nullptr);
    return std::pair(calls<&cuda::Driver::allocate>.load(),
                     calls<&cuda::Driver::synchronize_context>.load());
  };
  const auto [allocations, waits] = churn();
  const auto [later_allocations, later_waits] = churn();
  CHECK(later_allocations - allocations <= 10);
  CHECK(later_waits - waits <= 10);
}

TEST_CASE("scratch of other streams is given up before memory runs out") {
  const Card card = Card::simulated(1 << 20);
  codegen::Executable hungry = reporter();
  hungry.scratch_bytes = 700 << 10;
  const auto loaded = card.backend.load(hungry);
  const Numbers report(card.backend, 4);
  const Stream first(card);
  const Stream second(card);
  enqueue(*loaded, report.data(), 0, first.handle());
  CHECK_NOTHROW(enqueue(*loaded, report.data(), 0, second.handle()));
  CHECK_NOTHROW(first.device().synchronize());
  CHECK_NOTHROW(second.device().synchronize());

  hungry.scratch_bytes = 1 << 20;
  CHECK_THROWS_WITH(enqueue(*card.backend.load(hungry), report.data()),
                    mentions("out of GPU memory for 1048576 bytes"));
  enqueue(*loaded, report.data());
  CHECK_NOTHROW(card.device.synchronize());
}

}  // namespace
}  // namespace segfold::test
