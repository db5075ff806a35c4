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
  const auto kernel = executable_of({hand_written(R"(
  if (t == 0) store(scratch, 7u);
  if (variant == 1) load_cached<u32>(data + 4 * t + 4);
  if (variant == 2) store(data + 4 * t - 4, 0u);
  if (variant == 3) load_streaming<Quad>(data + 4);
  if (variant == 4 && t == 0) load_coherent<u64>(scratch);
  if (variant == 5) store(scratch + 8, 0u);
  if (variant == 6) load_cached<u32>(0);
  if (variant == 7) store(data, t);
  if (variant == 8 && t == 0) store(scratch + 4, 1u);
  if (variant == 9) while (load_coherent<u32>(data) == 0) {}
  store(data + 4 * t, 2 * load_cached<u32>(data + 4 * t));)",
                                                  1, 33)},
                                    8);
  CHECK(simulate(kernel, 33, 0)[32] == 64);
  CHECK_THROWS_WITH(simulate(kernel, 33, 1),
                    mentions("a load out of bounds: 4 bytes at offset 132 of an allocation of 132, "
                             "in the kernel by_hand, block 0 of 1, thread 32, at `if (variant == "
                             "1) load_cached<u32>(data + 4 * t + 4);`") ||
                        mentions("read-only load"));
  CHECK_THROWS_WITH(simulate(kernel, 33, 3), mentions("a load is misaligned: 16 bytes"));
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

}  // namespace
}  // namespace segfold::test
