// The two versions of the primitives against literal answers: the real one wherever there is a GPU.
#include "src/simulator/cubin.hpp"
#include "src/simulator/simulator.hpp"
#include "src/toolchain.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {
namespace {

/// Lane 13 reports its answers after the first 64 numbers.
const std::string every_primitive = R"(
  u64 next = data + 256;
  const auto report = [&](u32 value) {
    if (t == 13) store(next, value);
    next += 4;
  };
  struct Mixed { u8 small; f64 large; };
  report(shuffle(t, 3, 8));
  report(shuffle_down(t, 2, 8));
  report(shuffle_down(t, 3, 8));
  report(shuffle_up(t, 5, 8));
  report(shuffle_up(t, 6, 8));
  report(shuffle_xor(t, 16));
  report(u32(shuffle(Mixed{u8(t), 2.0 * t}, 31).large));
  report(sf::ballot(t % 4 == 1));
  report(match_any(u64(t / 4) << 32));
  report(warp_redux<Atomic::add>(t));
  report(warp_redux<Atomic::min>(t - 7));
  report(warp_redux<Atomic::max>(u32(t - 1)));
  report(warp_redux<Atomic::bit_or>(t));
  report(sync_block_any(t == 30) + 2 * sync_block_any(false));
  report(leading_zeros(t) + 100 * lowest_set_bit(t - 1) + 1000 * popcount(t));
  report(multiply_high(0x80000000u, u32(t)) + 100 * multiply_high(1ull << 62, u64(t)));

  report(load_cached<u8>(data + 4 * t) + load_cached<u16>(data + 8 * t));
  report(load_streaming<u64>(data + 8 * (t % 16)) >> 32);
  store_shared(16 * t, load_streaming<Quad>(data + 16 * (t % 16)));
  copy_async<8>(512 + 8 * t, data + 8 * t);
  commit_copies();
  wait_copies();
  sync_block();
  report(load_shared<u32>(16 * t + 12));
  report(load_shared<u32>(512 + 8 * t + 4));
  sync_block();

  atomic_shared<Atomic::min>(0, i64(t - 40));
  atomic_shared<Atomic::bit_xor>(8, 1u << t);
  sync_block();
  report(load_shared<i64>(0));
  report(load_shared<u32>(8));
  if (t != 13) return;
  store(scratch, 2u);
  report(atomic<Atomic::increment>(scratch, 2u));
  report(compare_exchange(scratch, 0u, 9u));
  report(compare_exchange(scratch, 0u, 5u));
  report(atomic<Atomic::exchange>(scratch, 0u));
  atomic<Atomic::add>(scratch, 1e-40f);
  report(load_coherent<u32>(scratch));)";

TEST_CASE("the primitives give CUDA's answers") {
  const std::vector<std::uint32_t> expected = {
      11,   15,  13, 8,  13, 29, 62,   0x22222222, 0xf000, 496, -7U, -1U, 31, 1,
      3228, 306, 39, 27, 55, 27, -40U, ~2U,        2,      0,   9,   9,   0};
  const auto kernel = executable_of({hand_written(every_primitive, 1, 32, 768)}, 4);
  std::vector<runtime::Backend*> backends = {&runtime::simulator_backend()};
  if (const Device& last = devices().back(); !last.is_cpu()) {
    backends.push_back(last.handle().backend);
  }
  for (runtime::Backend* backend : backends) {
    const auto numbers = run_on_numbers(*backend, kernel, 64 + expected.size());
    CHECK(std::vector(numbers.begin() + 64, numbers.end()) == expected);
  }
}

TEST_CASE("the primitives compile for the oldest and newest cards") {
  const codegen::Launch launch = hand_written(every_primitive, 1, 32);
  for (const int architecture : {75, 80, 90, 100}) {
    CAPTURE(architecture);
    const std::string cubin = runtime::compile_cubin(launch.source, architecture);
    CHECK(simulator::cubin_size(cubin.data()) == cubin.size());
    const auto facts = simulator::read_kernel_facts(cubin, launch.entry).value();
    CHECK(facts.parameter_bytes == 40);
    CHECK(facts.max_threads == 256);
    CHECK(facts.static_shared_bytes == 0);
    CHECK(facts.local_bytes == 0);
    CHECK((facts.registers >= 8 && facts.registers <= 64));
  }
}

TEST_CASE("a cubin tells of local and static shared memory") {
  const std::string source = R"(extern "C" __global__ void indexed(int* data) {
    __shared__ int tile[100];
    int local[50];
    for (int i = 0; i < 50; ++i) local[data[i]] = data[i + 50];
    tile[threadIdx.x] = local[data[0]];
    __syncthreads();
    data[0] = tile[data[1]];
  })";
  for (const int architecture : {80, 90}) {
    const auto facts =
        simulator::read_kernel_facts(runtime::compile_cubin(source, architecture), "indexed");
    CHECK(facts.value().local_bytes == 200);
    CHECK(facts.value().static_shared_bytes == 400);
  }
}

TEST_CASE("the simulator counts sectors and bank conflicts") {
  const std::string body = R"(
  if (variant == 0) load_streaming<u32>(data + 4 * t);
  if (variant == 1) for (int i = 0; i < 8; ++i) load_streaming<u32>(data + 32 * t + 4 * i);
  if (variant == 2) for (int i = 0; i < 8; ++i) load_cached<u32>(data + 32 * t + 4 * i);
  if (variant == 3) store_shared(8 * t, t);
  if (variant == 4) store_shared(12 * t, t);
  if (variant == 5) store_shared(16 * t, Quad{});
  if (variant == 6) store_shared(32 * t, Quad{});
  if (variant == 7) store(data + 32 * t, load_streaming<u32>(data + 32 * t));)";
  const auto kernel = executable_of({hand_written(body, 1, 64, 2048)});
  const auto traffic = [&](int variant) {
    const simulator::Traffic counted = simulator::measure_traffic(
        [&] { run_on_numbers(runtime::simulator_backend(), kernel, 512, variant); });
    return std::vector{counted.bytes_needed, counted.sectors_needed, counted.sectors_touched,
                       counted.shared_passes, counted.bank_conflicts};
  };
  using Counts = std::vector<std::int64_t>;
  CHECK(traffic(0) == Counts{256, 8, 8, 0, 0});
  CHECK(traffic(1) == Counts{2048, 64, 512, 0, 0});
  CHECK(traffic(2) == Counts{2048, 64, 64, 0, 0});
  CHECK(traffic(3) == Counts{0, 0, 0, 4, 2});
  CHECK(traffic(4) == Counts{0, 0, 0, 2, 0});
  CHECK(traffic(5) == Counts{0, 0, 0, 8, 0});
  CHECK(traffic(6) == Counts{0, 0, 0, 16, 8});
  CHECK(traffic(7) == Counts{512, 128, 128, 0, 0});
}

}  // namespace
}  // namespace segfold::test
