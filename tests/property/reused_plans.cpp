// A plan that is reused for other sizes must equal, word for word, the one made afresh for them.
#include <algorithm>

#include "tests/property/resize.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/planning.hpp"

namespace segfold::test {
namespace {

/// Changes one size of a program's arguments.
class Explorer {
 public:
  Explorer(const RandomProgram& drawn, const codegen::Target& target, Options options,
           std::int64_t size)
      : drawn_(drawn), backend_(target), state_(drawn.definition, options), size_(size) {}

  /// Halves the range until it has planned on both sides of each guard that parts its ends.
  void explore(std::int64_t low, std::int64_t high) { bisect(low, probe(low), high, probe(high)); }

  int reuses = 0;
  int boundaries = 0;

 private:
  /// Null if the call is refused.
  using Class = const runtime::LoadedPlan*;

  Class probe(std::int64_t size) {
    CAPTURE(size);
    const DeviceInputs inputs(dynamic::Device::cpu(),
                              resized(drawn_.inputs, size_, size, Elements::none));
    const int loads = backend_.loads();
    try {
      const std::string difference = backend_.difference_from_fresh(state_, inputs.arguments());
      CHECK(difference == "");
    } catch (const Error& error) {
      CHECK_THROWS_WITH(
          state_.plan(backend_.target(), state_.signature().describe(inputs.arguments(), {})),
          error.what());
      return nullptr;
    }
    reuses += backend_.loads() == loads ? 1 : 0;
    return state_.prepare(backend_, inputs.arguments(), {}).plan.get();
  }

  void bisect(std::int64_t low, Class below, std::int64_t high, Class above) {
    if (below == above || --probes_left_ < 0) return;
    if (high - low == 1) {
      ++boundaries;
      return;
    }
    const std::int64_t middle = low + (high - low) / 2;
    const Class between = probe(middle);
    bisect(low, below, middle, between);
    bisect(middle, between, high, above);
  }

  const RandomProgram& drawn_;
  PlanningBackend backend_;
  runtime::ProgramState state_;
  std::int64_t size_;
  /// A guard on alignment parts every size from the next.
  int probes_left_ = runs_long() ? 200 : 24;
};

TEST_CASE("reused plans of random programs equal fresh ones", "[sizes]") {
  int reuses = 0;
  int boundaries = 0;
  for (std::uint64_t seed = 0; seed < (runs_long() ? 600 : 60); ++seed) {
    const RandomProgram drawn = random_program(seed, 4000);
    const std::vector<std::int64_t> sizes = sizes_in(drawn.inputs);
    if (sizes.empty()) continue;
    const std::int64_t size = sizes[seed / 2 % sizes.size()];
    const Options options{.strategy = Strategy(seed % 3 == 0 ? seed / 3 % 5 : 0),
                          .grain = int(seed % 7 % 5) - 2};
    for (const codegen::Target& target : planning_targets()) {
      CAPTURE(seed, codegen::name_of(target), size);
      Explorer explorer(drawn, target, options, size);
      const std::int64_t high = std::int64_t{64} << seed % 11;
      explorer.explore(seed % 4 == 0 ? 0 : high / 8, high);
      reuses += explorer.reuses;
      boundaries += explorer.boundaries;
    }
  }
  CHECK(reuses > 500);
  CHECK(boundaries > 100);
}

}  // namespace
}  // namespace segfold::test
