// Programs inside a host application. On the simulator, work runs only when it is waited for.
#include <array>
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

TEST_CASE("a warm call neither allocates nor waits") {
  const Card card;
  const Stream stream(card);
  const auto total = make_total();
  const auto xs = stream.device().upload(all(2));
  const auto out = stream.device().empty<float>();
  const auto& allocations = calls<&cuda::Driver::allocate>;
  const auto& launches = calls<&cuda::Driver::launch>;
  const std::int64_t cold = allocations;
  total.into(out)(xs);
  REQUIRE(allocations > cold);

  const std::array expected{launches + 1, allocations.load(), waits()};
  total.into(out)(xs);
  CHECK(std::array{launches.load(), allocations.load(), waits()} == expected);
  CHECK(out.item() == 2 * count);
}

TEST_CASE("a call runs on the caller's stream") {
  const Card card = Card::simulated();
  const Stream stream(card);
  const auto out = make_total()(stream.device().upload(all(2)));
  const std::int64_t finished = simulator::activity().kernels_finished;
  card.device.synchronize();
  CHECK(simulator::activity().kernels_finished == finished);
  CHECK(out.item() == 2 * count);
  CHECK(simulator::activity().kernels_finished == finished + 1);
}

TEST_CASE("a call takes memory that the caller allocated") {
  const Card card;
  const cuda::ContextScope scope(card.context);
  CUdeviceptr address = 0;
  const std::vector<float> threes = all(3);
  CALL_DRIVER(card, cuMemAlloc, 3020, &address, count * sizeof(float));
  CALL_DRIVER(card, cuMemcpyHtoDAsync, 3020, address, threes.data(), count * sizeof(float),
              nullptr);
  CHECK(make_total()(card.device.view(reinterpret_cast<float*>(address), count)).item() ==
        3 * count);
  CALL_DRIVER(card, cuMemFree, 3020, address);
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
    std::thread([&] { meanwhile = total(busy.device().upload(all(5))).item(); }).join();
  });
  graph.replay(capturing);
  CHECK(out->item() == count);
  CHECK(meanwhile == 5 * count);
}

TEST_CASE("the simulator breaks a capture where CUDA would") {
  const Card card = Card::simulated();
  const Stream stream(card);
  const cuda::Driver& driver = card.context.driver;
  CUdeviceptr address = 0;
  const auto allocating = [&] {
    CHECK(driver.allocate(&address, 4) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  };
  CHECK_THROWS_WITH(Graph(stream, allocating), mentions("the capture is broken"));
  const auto waiting_elsewhere = [&] {
    std::jthread([&] {
      const cuda::BlockingScope relaxed(card.context);
      driver.synchronize_context();
    });
  };
  CHECK_THROWS_WITH(Graph(stream, waiting_elsewhere), mentions("the capture is broken"));
}

TEST_CASE("releasing memory breaks no capture, and catches up after it") {
  const Card card;
  const Stream other(card);
  const auto total = make_total();
  const auto xs = card.device.upload(all(1));
  const auto out = card.device.upload(0.0F);
  std::optional<Stream> stream;
  std::function<void()> start = [] {};
  SECTION("that a call is in") {
    stream.emplace(card);
    start = [&] {
      total.into(stream->device().view(out.data()))(stream->device().view(xs.data(), count));
    };
  }
  SECTION("that a buffer is made for") {
    stream.emplace(card);
    start = [&] { stream->device().empty<char>(1); };
  }
  SECTION("on a blocking stream that segfold has never seen") {
    stream.emplace(card, CU_STREAM_DEFAULT);
  }

  const auto churn = [&] {
    other.device().empty<char>(card.too_large_to_keep());
    for (int i = 0; i < 200; ++i) other.device().empty<char>(1000);
    card.backend.release_idle();
  };
  const std::int64_t before = blocks_held();
  const Graph graph(*stream, [&] {
    start();
    churn();
    std::jthread(churn).join();
  });
  CHECK(blocks_held() > before + 400);
  stream.reset();
  churn();
  CHECK(blocks_held() <= before + 2);  // the graph's scratch and counters
}

TEST_CASE("a buffer released in flight stays valid, whichever stream uses it") {
  const Card card;
  const Stream user(card);
  const auto out = user.device().empty<float>();
  {
    const auto xs = card.device.upload(all(4));
    make_total().into(out)(user.device().view(xs.data(), count));
  }
  const std::int64_t freed = calls<&cuda::Driver::release>;
  SECTION("when the pool reuses it") {
    for (int i = 0; i < 300; ++i) card.device.upload(all(9));
  }
  SECTION("when the pool is over its bytes") { card.device.empty<char>(card.too_large_to_keep()); }
  SECTION("when idle memory is released") { release_idle_memory(); }
  CHECK(calls<&cuda::Driver::release> > freed);
  CHECK(out.item() == 4 * count);
}

TEST_CASE("programs and devices work after the host resets the GPU") {
  const Card card;
  const auto total = make_total();
  const auto pick = jit([](Array<float, 1> xs, Scalar<int> index) { return xs[index]; });
  const auto use = [&](float value) {
    auto xs = card.device.upload(all(value));
    CHECK(total(xs).item() == value * count);
    CHECK_THROWS_WITH(pick(xs, count).item(), mentions("out of range"));
    return xs;
  };
  for (int reset = 0; reset < 3; ++reset) {
    std::optional stale = use(1);
    std::optional stale_and_large = card.device.empty<char>(card.too_large_to_keep());
    CALL_DRIVER(card, cuDevicePrimaryCtxReset, 11000, card.context.device);
    // What was ours is gone, and its addresses may be the host's by now.
    const std::array given_back{calls<&cuda::Driver::release>.load(),
                                calls<&cuda::Driver::unload_module>.load()};
    if (reset == 1) {
      const cuda::Context revived_by_the_host(card.context.driver, card.context.device);
    }
    if (reset == 2) card.device.synchronize();
    stale.reset();
    stale_and_large.reset();
    card.backend.release_idle();
    CHECK(std::array{calls<&cuda::Driver::release>.load(),
                     calls<&cuda::Driver::unload_module>.load()} == given_back);
    use(2);
  }
}

TEST_CASE("a call leaves a thread without a context as it was") {
  const Card card;
  float result = 0;
  CUcontext current = card.context.handle;
  std::jthread([&] {
    result = make_total()(card.device.upload(all(1))).item();
    CALL_DRIVER(card, cuCtxGetCurrent, 4000, &current);
  }).join();
  CHECK(result == count);
  CHECK(current == nullptr);
}

TEST_CASE("a call leaves the caller's context as it was, on any ordinal") {
  const Card first = Card::simulated();
  const Card second = Card::simulated();
  const auto total = make_total();
  const auto current = [&] {
    CUcontext context = nullptr;
    CALL_DRIVER(first, cuCtxGetCurrent, 4000, &context);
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
  const Card card = Card::simulated(1 << 20);
  const auto xs = card.device.upload(all(1));
  CHECK_THROWS_WITH(card.device.empty<char>(900 << 10), mentions("out of GPU memory for 921600"));
  CHECK_THROWS_WITH(card.device.empty<char>(std::int64_t{1} << 50), mentions("out of GPU memory"));
  CHECK(make_total()(xs).item() == count);
}

TEST_CASE("running out of memory during a capture says so, and leaves the capture whole") {
  const Card card = Card::simulated(1 << 20);
  const Stream stream(card);
  const Graph graph(stream, [&] {
    stream.device().empty<char>(600 << 10);
    CHECK_THROWS_WITH(stream.device().empty<char>(600 << 10), mentions("before the capture"));
  });
  CHECK_NOTHROW(stream.device().empty<char>(600 << 10));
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
