// The cost of a program follows from its work. Operations are counted here, and nothing is timed.
#include "tests/property/random_program.hpp"
#include "tests/property/run_schedule.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/reference.hpp"

namespace segfold::test {
namespace {

TEST_CASE("plans do about the interpreter's work, in pieces that can be shared", "[work]") {
  // Lowering spells out addresses, checks and masks, which the interpreter does not count.
  constexpr std::int64_t most_factor = 32;
  // The longest loop that is known to be short, with a costly body.
  constexpr std::int64_t short_loop = 64 * 200;
  constexpr std::int64_t workers = 16;
  int programs = 0;
  std::vector<std::uint64_t> costly;
  for (std::uint64_t seed = 0; seed < (runs_long() ? 3000 : 160); seed += 2) {
    CAPTURE(seed);
    const RandomProgram drawn = random_program(seed, 1500);
    if (drawn.has_bad_index) continue;
    const DeviceInputs inputs(dynamic::Device::cpu(), drawn.inputs);
    std::int64_t needed =
        Reference(dynamic::Program(drawn.definition), inputs.arguments()).operations();
    // The interpreter computes only the elements that are read, where a plan makes whole passes.
    for (const Input& input : drawn.inputs) needed += std::ssize(input.bytes);
    Work work;
    run_schedule(
        dynamic::Access::program(drawn.definition), inputs.arguments(),
        [](const auto&...) { return true; }, &work);
    ++programs;
    if (work.total > most_factor * needed + short_loop ||
        work.longest_piece > work.total / workers + short_loop)
      costly.push_back(seed);
  }
  // The random programs also draw the forms that docs/strategies.md lists as slow.
  CAPTURE(costly);
  CHECK(std::ssize(costly) * 50 <= programs);
}

}  // namespace
}  // namespace segfold::test
