// Programs inside a host application, on the simulator, where work runs only when it is waited for.
#include <optional>
#include <thread>

#include "segfold/segfold.hpp"
#include "src/simulator/simulator.hpp"
#include "tests/interop/caller.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

/// Enough for several blocks, so that a call needs its scratch and counters.
constexpr int count = 50000;

auto make_total() {
  return jit([](Array<float, 1> xs) { return sum(xs); })
      .with({.strategy = Strategy::large_segment});
}

std::vector<float> all(float value) { return std::vector<float>(count, value); }

TEST_CASE("a call runs on the caller's stream, and a warm one neither allocates nor waits") {
  const Card card;
  const Stream stream(card);
  const auto total = make_total();
  const auto xs = stream.device().upload(all(2));
  const auto out = stream.device().empty<float>();
  const std::int64_t cold = simulator::activity().allocations;
  total.into(out)(xs);
  stream.device().synchronize();

  const simulator::Activity before = simulator::activity();
  REQUIRE(before.allocations > cold);
  total.into(out)(xs);
  const simulator::Activity after = simulator::activity();
  CHECK(after.launches == before.launches + 1);
  CHECK(after.allocations == before.allocations);
  CHECK(after.waits == before.waits);

  card.device.synchronize();
  CHECK(simulator::activity().kernels_finished == before.kernels_finished);
  CHECK(out.item() == 2 * count);
  CHECK(simulator::activity().kernels_finished == before.kernels_finished + 1);
}

TEST_CASE("a call takes memory that the caller allocated") {
  const Card card;
  const cuda::ContextScope scope(card.context);
  CUdeviceptr address = 0;
  CALL_DRIVER(cuMemAlloc, 3020, &address, count * sizeof(float));
  CALL_DRIVER(cuMemcpyHtoDAsync, 3020, address, all(3).data(), count * sizeof(float), nullptr);
  CHECK(make_total()(card.device.view(reinterpret_cast<float*>(address), count)).item() ==
        3 * count);
  CALL_DRIVER(cuMemFree, 3020, address);
}

TEST_CASE("a captured call replays on new data, after its program is gone") {
  const Card card;
  const Stream stream(card, GENERATE(CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING));
  const auto xs = stream.device().upload(all(1));
  const auto out = stream.device().upload(-1.0F);
  // Not even warm: the kernel is loaded during the capture.
  const Graph graph(stream, [&] { make_total().into(out)(xs); });
  CHECK(out.item() == -1);

  const Stream other(card);
  float value = 1;
  for (const Stream* replaying : {&stream, &other, &stream}) {
    card.backend.upload(xs.data(), all(++value).data(), count * sizeof(float), nullptr);
    graph.replay(*replaying);
    replaying->device().synchronize();
    CHECK(out.item() == value * count);
  }
}

TEST_CASE("nothing that segfold does breaks a capture") {
  const Card card;
  const Stream capturing(card);
  const Stream busy(card);
  const auto total = make_total();
  const auto xs = capturing.device().upload(all(1));
  std::optional<Buffer<float, 0>> out;
  float meanwhile = 0;
  const Graph graph(capturing, [&] {
    out = total(xs);
    CHECK_THROWS_WITH(out->item(), mentions("capturing a graph"));
    CHECK_THROWS_WITH(capturing.device().upload(1), mentions("capturing a graph"));
    capturing.device().empty<char>(100 << 20);  // too large to keep, so it is freed at once
    std::thread([&] { meanwhile = total(busy.device().upload(all(5))).item(); }).join();
  });
  graph.replay(capturing);
  CHECK(out->item() == count);
  CHECK(meanwhile == 5 * count);
}

TEST_CASE("the simulator breaks a capture where CUDA would") {
  const Card card;
  const Stream stream(card);
  const cuda::Driver& driver = card.context.driver;
  CUdeviceptr address = 0;
  const auto allocating = [&] {
    CHECK(driver.allocate(&address, 4) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  };
  CHECK_THROWS_WITH(Graph(stream, allocating), mentions("the capture is broken"));
}

TEST_CASE("a buffer released in flight stays valid, whichever stream uses it") {
  const Card card;
  const Stream user(card);
  const auto out = user.device().empty<float>();
  {
    const auto xs = card.device.upload(all(4));
    make_total().into(out)(user.device().view(xs.data(), count));
  }
  // Enough to go through the pool, so that the memory is either reused or freed.
  for (int i = 0; i < 300; ++i) card.device.upload(all(9));
  CHECK(out.item() == 4 * count);
}

TEST_CASE("a call leaves the caller's context as it was, on any ordinal") {
  const Card first;
  const Card second;
  const auto total = make_total();
  const auto current = [&] {
    CUcontext context = nullptr;
    CALL_DRIVER(cuCtxGetCurrent, 4000, &context);
    return context;
  };
  CHECK(total(first.device.upload(all(1))).item() == count);
  CHECK(current() == nullptr);

  const cuda::ContextScope callers(first.context);
  CHECK(total(second.device.upload(all(2))).item() == 2 * count);
  const Stream foreign(first);
  CHECK_THROWS_WITH(second.device.on_stream(foreign.handle()).synchronize(),
                    mentions("another GPU"));
  CHECK(current() == first.context.handle);
}

TEST_CASE("after running out of memory the next call works") {
  const Card card(1 << 20);
  const auto xs = card.device.upload(all(1));
  CHECK_THROWS_WITH(card.device.empty<char>(900 << 10), mentions("out of GPU memory for 921600"));
  CHECK_THROWS_WITH(card.device.empty<char>(std::int64_t{1} << 50), mentions("out of GPU memory"));
  CHECK(make_total()(xs).item() == count);
}

TEST_CASE("threads with their own streams share one program") {
  const Card card;
  const auto total = make_total();
  std::vector<float> results(8);
  {
    std::vector<std::jthread> threads(results.size());
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        const Stream stream(card);
        const auto xs = stream.device().upload(all(static_cast<float>(i)));
        for (int call = 0; call < 5; ++call) results[i] += total(xs).item() / count;
      });
    }
  }
  CHECK(results == std::vector<float>{0, 5, 10, 15, 20, 25, 30, 35});
}

}  // namespace
}  // namespace segfold::test
