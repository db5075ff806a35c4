// Each kernel is right as variant 0, and each other variant plants one fault.
#include <set>

#include "src/simulator/simulator.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

std::vector<std::uint32_t> simulate(const codegen::Executable& executable, std::size_t count,
                                    int variant) {
  return run_on_numbers(runtime::simulator_backend(), executable, count, variant);
}

TEST_CASE("the simulator catches bad accesses to global memory") {
  const std::string body = R"(
  if (variant == 1) load_cached<u32>(data + 4 * t + 4);
  if (variant == 2) load_cached<u32>(data + 4 * t - 4);
  if (variant == 3) load_cached<u32>(0);
  if (variant == 4) load_streaming<Quad>(data + 4);
  if (variant == 5) store(scratch + 8, 0u);
  if (variant == 6) load_coherent<u32>(scratch);
  if (variant == 7) store(data, t);
  if (variant == 8) while (load_coherent<u32>(data) == 0) {}
  store(scratch, 7u);
  if (variant == 9) load_coherent<u64>(scratch);
  sync_block();
  store(data + 4 * t, 2 * load_cached<u32>(data + 4 * t));)";
  const auto kernel = executable_of({hand_written(body, 1, 33)}, 8);
  CHECK(simulate(kernel, 33, 0)[32] == 64);
  CHECK_THROWS_WITH(simulate(kernel, 33, 1),
                    mentions("a load out of bounds: 4 bytes at offset 132 of an allocation of 132, "
                             "in the kernel by_hand, block 0 of 1, thread 32, at "
                             "`if (variant == 1) load_cached<u32>(data + 4 * t + 4);`"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 2), mentions("out of bounds: 4 bytes at offset -4"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 3), mentions("0x0 is not in device memory"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 4), mentions("misaligned: 16 bytes at offset 4"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 5), mentions("a store out of bounds"));
  // Variant 0 wrote this word, but in another call.
  CHECK_THROWS_WITH(simulate(kernel, 33, 6), mentions("unwritten global memory: offset 0"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 7), mentions("a barrier is missing"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 8), mentions("a spin on another block"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 9), mentions("unwritten global memory: offset 4"));
  CHECK(simulate(kernel, 33, 0)[32] == 64);

  SECTION("outside a view") {
    runtime::Backend& backend = runtime::simulator_backend();
    const Numbers numbers(backend, 40);
    const auto loaded = backend.load(kernel);
    simulator::forbid(numbers.data() + 133, 27);
    enqueue(*loaded, numbers.data());
    CHECK(numbers.read()[32] == 64);
    enqueue(*loaded, numbers.data() + 4);
    CHECK_THROWS_WITH(numbers.read(), mentions("the byte at offset 133 is forbidden"));
  }
  SECTION("in a fresh buffer") {
    runtime::Backend& backend = runtime::simulator_backend();
    const auto fresh = backend.allocate(132, nullptr);
    std::uint32_t first = 0;
    backend.download(&first, fresh.get(), sizeof(first), nullptr);
    CHECK(first == 0xcdcdcdcd);
    enqueue(*backend.load(kernel), fresh.get());
    CHECK_THROWS_WITH(backend.synchronize(nullptr), mentions("unwritten global memory"));
  }
}

TEST_CASE("the simulator catches bad accesses to shared memory") {
  const std::string body = R"(
  if (variant != 1 || t != 9 || b != 1) store_shared(4 * t, t);
  if (variant == 2) store_shared(4 * t + 256, t);
  if (variant == 3) load_shared<u64>(4);
  if (variant == 4) sync_warp(); else sync_block();
  const int mirrored = load_shared<int>(4 * (63 - t));
  if (variant != 5) sync_block();
  store_shared(4 * t, mirrored);
  if (variant == 6) shuffle(t, 0); else sync_warp(t % 32 < 16 ? 0xffffu : 0xffff0000u);
  const int partner = load_shared<int>(4 * (t ^ (variant == 7 ? 16 : 1)));
  sync_block();
  atomic_shared<Atomic::add>(0, 1);
  if (variant != 8) sync_block();
  store(data + 4 * (64 * b + t), 1000 * partner + load_shared<int>(0));)";
  const auto kernel = executable_of({hand_written(body, 3, 64, 256)});
  CHECK(simulate(kernel, 192, 0)[64 + 2] == 1000 * 60 + 63 + 64);
  CHECK_THROWS_WITH(simulate(kernel, 192, 1), mentions("unwritten shared memory at offset 36"));
  CHECK_THROWS_WITH(simulate(kernel, 192, 2), mentions("of 256 bytes of shared memory"));
  CHECK_THROWS_WITH(simulate(kernel, 192, 3), mentions("misaligned: 8 bytes at offset 4"));
  for (const int variant : {4, 5, 6, 7, 8}) {
    CAPTURE(variant);
    CHECK_THROWS_WITH(simulate(kernel, 192, variant), mentions("a barrier is missing"));
  }
}

TEST_CASE("the simulator lands a copy only at its wait") {
  const std::string body = R"(
  copy_async<16>(16 * t, data + 16 * t);
  if (variant != 1) commit_copies();
  copy_async<4>(1024 + 4 * t, data + 4 * t);
  commit_copies();
  if (variant == 2) wait_copies<2>(); else wait_copies<1>();
  if (variant != 3) sync_block();
  u32 sum = load_shared<u32>(16 * (63 - t));
  if (variant != 4) wait_copies();
  sum += load_shared<u32>(1024 + 4 * t);
  store(data + 1024 + 4 * t, sum);)";
  const auto kernel = executable_of({hand_written(body, 1, 64, 1280)});
  CHECK(simulate(kernel, 320, 0)[256 + 3] == 4 * 60 + 3);
  for (const int variant : {1, 2, 4}) {
    CAPTURE(variant);
    CHECK_THROWS_WITH(simulate(kernel, 320, variant), mentions("has waited for its copy"));
  }
  CHECK_THROWS_WITH(simulate(kernel, 320, 3), mentions("a barrier is missing"));
}

TEST_CASE("the simulator catches divergent barriers and shuffles outside their mask") {
  const std::string body = R"(
  if (variant == 1 && t >= 32) return;
  if (variant == 2 && t < 7) {
    sync_block();
  } else {
    sync_block();
  }
  int value = t;
  if (t % 32 < 16) value = shuffle_down(t, 1, variant == 3 ? 32 : 16, 0xffffu);
  if (variant == 4) shuffle(t, 0, 32, 0xffffu);
  if (variant == 5 && t % 32 < 16) shuffle(t, 0);
  if (variant == 6) t % 2 == 0 ? sf::ballot(true) : shuffle(1u, 0);
  if (variant == 7) shuffle(t, 0, 12);
  store(data + 4 * t, value);)";
  const auto kernel = executable_of({hand_written(body, 1, 64)});
  CHECK(simulate(kernel, 64, 0)[33] == 34);
  CHECK_THROWS_WITH(simulate(kernel, 64, 1), mentions("divergent barrier: 32 of 64 threads"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 2), mentions("divergent barrier: other threads wait"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 3), mentions("reads lane 16, outside its mask"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 4), mentions("outside its own mask"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 5), mentions("a divergent warp"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 6), mentions("a divergent warp"));
  CHECK_THROWS_WITH(simulate(kernel, 64, 7), mentions("a bad width"));
}

TEST_CASE("the simulator catches a missing fence") {
  const auto kernel = last_block_sum(5);
  CHECK(simulate(kernel, 320, 0)[0] == 320 * 319 / 2);
  CHECK_THROWS_WITH(simulate(kernel, 320, 1), mentions("a fence is missing"));
  CHECK_THROWS_WITH(simulate(kernel, 320, 2), mentions("a fence is missing"));
  CHECK_THROWS_WITH(simulate(kernel, 320, 3), mentions("counters other than zero"));
  CHECK_THROWS_WITH(simulate(kernel, 320, 4), mentions("a fence is missing"));
  CHECK_THROWS_WITH(simulate(kernel, 320, 5), mentions("use load_coherent"));
  CHECK(simulate(kernel, 320, 0)[0] == 320 * 319 / 2);
}

TEST_CASE("one thread's fence covers the atomics of its block, but only after a barrier") {
  const std::string body = R"(
  atomic<Atomic::add>(data, 1u);
  if (variant != 1) sync_block();
  if (t != 0) return;
  if (variant != 2) fence();
  if (atomic<Atomic::increment>(counters, 19u) != 19) return;
  if (variant != 3) fence();
  store(data + 4, load_coherent<u32>(data));)";
  const auto kernel = executable_of({hand_written(body, 20, 64)}, 0, 4);
  CHECK(simulate(kernel, 2, 0)[1] == 20 * 64);
  CHECK_THROWS_WITH(simulate(kernel, 2, 1), mentions("races with a write"));
  CHECK_THROWS_WITH(simulate(kernel, 2, 2), mentions("a fence is missing"));
  CHECK_THROWS_WITH(simulate(kernel, 2, 3), mentions("a fence is missing"));
}

TEST_CASE("fences and an atomic order two warps of one block") {
  const std::string body = R"(
  if (t % 32 != 0) return;
  store(data + 4 + t / 32 * 4, u32(t + 1));
  if (variant != 1) fence();
  if (atomic<Atomic::increment>(counters, 1u) != 1) return;
  if (variant != 2) fence();
  store(data, load_coherent<u32>(data + 4) + load_coherent<u32>(data + 8));)";
  const auto kernel = executable_of({hand_written(body, 1, 64)}, 0, 4);
  CHECK(simulate(kernel, 3, 0)[0] == 1 + 33);
  CHECK_THROWS_WITH(simulate(kernel, 3, 1), mentions("races with a write"));
  CHECK_THROWS_WITH(simulate(kernel, 3, 2), mentions("races with a write"));
}

TEST_CASE("lanes that run in step still need a warp barrier, whichever access comes first") {
  const std::string body = R"(
  const u32 own = load_coherent<u32>(data + 4 * t);
  const u32 next = variant == 1 ? load_cached<u32>(data + 4 * (t ^ 1))
                                : load_coherent<u32>(data + 4 * (t ^ 1));
  if (variant != 1 && variant != 2) sync_warp();
  store(data + 4 * t, own + next);
  if (variant != 3) sync_warp();
  store_shared(4 * t, load_coherent<u32>(data + 4 * (t ^ 2)));
  if (variant != 4) sync_warp();
  const u32 first = load_shared<u32>(0);
  if (variant != 5) sync_warp();
  if (t == 31) store_shared(0, first + 1);
  sync_warp();
  store(data + 4 * t, load_shared<u32>(0));)";
  const auto kernel = executable_of({hand_written(body, 1, 32, 128)});
  CHECK(simulate(kernel, 32, 0)[9] == 2 + 3 + 1);
  for (const int variant : {1, 2, 5}) {
    CAPTURE(variant);
    CHECK_THROWS_WITH(simulate(kernel, 32, variant), mentions("races with a read by thread"));
  }
  for (const int variant : {3, 4}) {
    CAPTURE(variant);
    CHECK_THROWS_WITH(simulate(kernel, 32, variant), mentions("races with a write by thread"));
  }
}

TEST_CASE("a later access does not hide an earlier one from a race") {
  // The second warp always comes last, by atomics that order nothing.
  const std::string body = R"(
  if (t % 32 != 0) return;
  if (t == 32) while (atomic<Atomic::add>(data, 0u) == 0) {}
  if (t == 0 || variant >= 2) store_shared(0, 0u);
  if (variant == 1 || (variant == 2 && t == 32)) atomic_shared<Atomic::add>(0, 1u);
  if (variant == 3 && t == 32) store_shared(0, 1u);
  if (t == 0) atomic<Atomic::add>(data, 1u);)";
  const auto kernel = executable_of({hand_written(body, 1, 64, 4)});
  for (const int variant : {0, 4}) CHECK(simulate(kernel, 1, variant)[0] == 1);
  for (const int variant : {1, 2, 3}) {
    CAPTURE(variant);
    CHECK_THROWS_WITH(simulate(kernel, 1, variant), mentions("races with a write by thread 0"));
  }
}

TEST_CASE("a barrier of half a warp does not cover the reads of the other half") {
  const std::string body = R"(
  if (t == 0) store_shared(0, 0);
  sync_warp();
  SF_NO_UNROLL for (int round = 0; round < 40; ++round) {
    const int value = load_shared<int>(0);
    if (variant == 0) sync_warp(); else if (t >= 16) sync_warp(0xffff0000u);
    if (t == 31) store_shared(0, value + 1);
    sync_warp();
  }
  store(data, load_shared<int>(0));)";
  const auto kernel = executable_of({hand_written(body, 1, 32, 4)});
  CHECK(simulate(kernel, 1, 0)[0] == 40);
  CHECK_THROWS_WITH(simulate(kernel, 1, 1), mentions("a barrier is missing"));
}

TEST_CASE("a block may wait for one that it knows to have started, and for no other") {
  // A running sum, with a flag for each tile. Tickets number the tiles in the order of starting.
  const std::string body = R"(
  if (t != 0) return;
  const u32 tile = variant == 1 ? b : atomic<Atomic::increment>(counters, block_count() - 1u);
  const u64 flag = counters + 4 + 4 * tile;
  u32 sum = load_coherent<u32>(data + 4 * tile);
  SF_NO_UNROLL for (u32 delay = tile % 3 * 200; delay > 0; --delay) sum = shuffle(sum, 0, 32, 1);
  if (tile > 0) {
    while (atomic<Atomic::exchange>(flag - 4, 0u) == 0) {}
    if (variant != 2) fence();
    sum += load_coherent<u32>(data + 4 * tile - 4);
  }
  store(data + 4 * tile, sum);
  fence();
  if (tile + 1 < block_count()) atomic<Atomic::exchange>(flag, 1u);)";
  const auto kernel = executable_of({hand_written(body, 20, 64)}, 0, 84);
  for (const int seed : {1, 2, 3}) {
    CAPTURE(seed);
    simulator::seed_schedule(seed);
    CHECK(simulate(kernel, 20, 0)[19] == 20 * 19 / 2);
    CHECK_THROWS_WITH(simulate(kernel, 20, 1), mentions("which may not have started"));
    CHECK_THROWS_WITH(simulate(kernel, 20, 2), mentions("a fence is missing"));
  }
}

TEST_CASE("relaxed loads and stores may race, and order nothing else") {
  // Each block adds 1 to the word of the ticket before its own, and leaves a plain one beside it.
  const std::string body = R"(
  if (t != 0) return;
  const u32 tile = atomic<Atomic::increment>(counters, block_count() - 1u);
  const u64 own = data + 16 * tile;
  u64 count = 0;
  while (tile > 0 && count >> 32 != 99) count = load_relaxed(own - 16);
  if (variant == 1 && tile > 0) load_coherent<u64>(own - 16);
  if (variant == 2) fence();
  if (variant >= 2 && tile > 0) load_coherent<u32>(own - 8);
  store(own + 8, 0u);
  if (variant >= 2) fence();
  store_relaxed(own, u64(99) << 32 | u32(count) + 1);)";
  const auto kernel = executable_of({hand_written(body, 9, 32)}, 0, 4);
  for (const int variant : {0, 2}) CHECK(simulate(kernel, 36, variant)[32] == 9);
  for (const int variant : {1, 3})
    CHECK_THROWS_WITH(simulate(kernel, 36, variant), mentions("a fence is missing"));
}

TEST_CASE("a barrier across the grid is an error even where its blocks would all fit") {
  const std::string body = R"(
  if (t == 0) atomic<Atomic::add>(data, 1u);
  while (sync_block_any(t == 0 && atomic<Atomic::add>(data, 0u) < block_count())) {})";
  CHECK(simulate(executable_of({hand_written(body, 1, 64)}), 1, 0)[0] == 1);
  for (const int seed : {1, 2, 3}) {
    simulator::seed_schedule(seed);
    CHECK_THROWS_WITH(simulate(executable_of({hand_written(body, 4, 64)}), 1, 0),
                      mentions("which may not have started"));
  }
}

TEST_CASE("a lane may wait for another of its warp") {
  const std::string body = R"(
  while (compare_exchange(data, u32(31 - t), u32(32 - t)) != 31 - t) {}
  if (t == 0) while (atomic<Atomic::add>(data + 4, 0u) == 1) {}
  sync_warp(1u << t);
  if (t == 1) atomic<Atomic::add>(data + 4, 6u);)";
  CHECK(simulate(executable_of({hand_written(body, 1, 32)}), 2, 0) ==
        std::vector<std::uint32_t>{32, 7});
}

TEST_CASE("a result that depends on the order of blocks, warps or lanes changes with the seed") {
  const std::string body = R"(
  const bool takes_ticket[] = {t == 0, b == 0 && t % 32 == 0, b == 0 && t < 8};
  const int slot[] = {b, t / 32, t};
  if (takes_ticket[variant]) store(data + 4 + 4 * slot[variant], atomic<Atomic::add>(data, 1u));)";
  const auto kernel = executable_of({hand_written(body, 8, 256)});
  for (const int variant : {0, 1, 2}) {
    const auto with_seed = [&](int seed) {
      simulator::seed_schedule(seed);
      return simulate(kernel, 9, variant);
    };
    CAPTURE(variant);
    CHECK(with_seed(1) == with_seed(1));
    CHECK(std::set{with_seed(1), with_seed(2), with_seed(3), with_seed(4)}.size() > 1);
  }
}

TEST_CASE("the simulator orders the blocks of a cluster by their barrier, and no others") {
  const auto exchange = [](int blocks) {
    codegen::Launch launch = hand_written(R"(
  if (t == 0) store(scratch + 4 * b, 10u + b);
  if (variant == 1 && b % 2 == 0) return;
  if (variant == 2) sync_block(); else sync_cluster();
  if (t == 33) store(data + 4 * b, load_coherent<u32>(scratch + 4 * (b ^ (variant == 3 ? 2 : 1))));)",
                                          blocks, 64);
    launch.source.insert(launch.source.find("SF_KERNEL("),
                         "#undef SF_CLUSTER\n#define SF_CLUSTER __cluster_dims__(2)\n");
    return executable_of({launch}, 16);
  };
  CHECK(simulate(exchange(4), 4, 0) == std::vector<std::uint32_t>{11, 10, 13, 12});
  CHECK_THROWS_WITH(simulate(exchange(4), 4, 1), mentions("a block of the cluster has ended"));
  for (const int variant : {2, 3}) {
    CHECK_THROWS_WITH(simulate(exchange(4), 4, variant),
                      mentions("unwritten") || mentions("races"));
  }
  CHECK_THROWS_WITH(simulate(exchange(3), 4, 0), mentions("3 blocks in clusters of 2"));
}

}  // namespace
}  // namespace segfold::test
