// Random programs against the reference interpreter. SEGFOLD_TEST_LONG=1 draws many more, and
// SEGFOLD_TEST_SEED moves the first seed.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>

#include "ir/primitives.hpp"
#include "tests/property/random_program.hpp"
#include "tests/property/run_schedule.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/reference.hpp"

namespace segfold::test {
namespace {

constexpr Tolerance rounding{1e-4, 1e-4};

std::uint64_t first_seed() {
  const char* text = std::getenv("SEGFOLD_TEST_SEED");
  return text != nullptr ? std::stoull(text) : 0;
}

/// A bad index must raise an error if a result depends on it, and may if none does.
void check(const RandomProgram& drawn, dynamic::Arguments arguments,
           const std::function<std::vector<dynamic::Buffer>()>& run) {
  std::optional<Reference> reference;
  try {
    reference.emplace(dynamic::Program(drawn.definition), arguments);
    const std::string difference = reference->difference(run(), rounding);
    CHECK(difference == "");
  } catch (const std::exception& error) {
    CHECK_THAT(error.what(), mentions("is out of range"));
    CHECK(drawn.has_bad_index);
    if (!reference) CHECK_THROWS_WITH(run(), mentions("is out of range"));
  }
}

/// The operations that results depend on, and the strategies that ran, by name.
class Coverage {
 public:
  void add(const ir::Program& program) {
    std::vector<bool> live(program.graph().size());
    for (const ir::Result& result : program.results) {
      for (const ir::Id value : result.values) live[value] = true;
    }
    for (const ir::Requirement& requirement : program.requirements) {
      for (const ir::Id value : requirement.values) live[value] = true;
    }
    for (ir::Id id = program.graph().size(); id-- > 0;) {
      if (!live[id]) continue;
      const ir::Node& node = program[id];
      for (const ir::Id operand : node.operands) live[operand] = true;
      for (const ir::Id extent : program.shape(id)) live[extent] = true;
      missing_.erase(name_of(node.op));
      if (node.op == ir::Op::primitive) missing_.erase(ir::primitives()[node.index].name);
    }
  }

  void add(const Plan& plan) {
    for (const Plan::Stage& stage : plan.stages) missing_.erase(name_of(stage.strategy));
  }

  void want_operations() {
    for (int op = 0; op <= int(ir::Op::concat); ++op) missing_.insert(name_of(ir::Op(op)));
    for (const ir::PrimitiveInfo& primitive : ir::primitives()) missing_.insert(primitive.name);
  }

  void want_strategies() {
    for (int strategy = 1; strategy <= int(Strategy::elementwise); ++strategy)
      missing_.insert(name_of(Strategy(strategy)));
  }

  void add(const Coverage& other) {
    std::erase_if(missing_, [&](std::string_view name) { return !other.missing_.contains(name); });
  }

  const std::set<std::string_view>& missing() const { return missing_; }

 private:
  std::set<std::string_view> missing_;
};

TEST_CASE("lowering keeps the meaning of random programs", "[lowering]") {
  Coverage coverage;
  coverage.want_operations();
  for (std::uint64_t seed = first_seed(); seed < first_seed() + (runs_long() ? 20'000 : 400);
       ++seed) {
    CAPTURE(seed);
    const RandomProgram drawn = random_program(seed, 100);
    const ir::Program& program = dynamic::Access::program(drawn.definition);
    const DeviceInputs inputs(dynamic::Device::cpu(), drawn.inputs);
    check(drawn, inputs.arguments(), [&] {
      return run_schedule(program, inputs.arguments(),
                          [&](const ir::Range&) { return seed % 4 < 2; });
    });
    coverage.add(program);
  }
  CHECK(coverage.missing() == std::set<std::string_view>());
}

/// The program under a strategy drawn from the seed, unless that refuses its shapes.
dynamic::Program under_some_strategy(const dynamic::Definition& definition, std::uint64_t seed,
                                     dynamic::Arguments arguments) {
  const auto strategy = Strategy(seed / 2 % (int(Strategy::columns) + 1));
  dynamic::Program program(definition, {.strategy = strategy, .grain = int(seed % 7 % 5) - 2});
  try {
    program.explain(arguments);
    return program;
  } catch (const Error&) {
    REQUIRE(strategy == Strategy::small_segment);
    return dynamic::Program(definition);
  }
}

/// A random program, ready to run on one device.
struct Trial {
  Trial(const Device& device, std::uint64_t seed)
      : drawn(random_program(seed, 4000)),
        inputs(device.handle(), drawn.inputs),
        program(under_some_strategy(drawn.definition, seed, inputs.arguments())),
        plan(program.explain(inputs.arguments())) {}

  RandomProgram drawn;
  DeviceInputs inputs;
  dynamic::Program program;
  Plan plan;
};

Coverage everything() {
  Coverage coverage;
  coverage.want_operations();
  coverage.want_strategies();
  return coverage;
}

/// Compiling is slow, so a quick run takes the first programs with passes, and then those that
/// reach the most that is new for each of their kernels.
std::vector<std::uint64_t> seeds_for(const Device& device) {
  constexpr std::uint64_t seed_count = 400;
  constexpr std::size_t most_kernels = 4;
  const std::size_t with_passes = device.is_cpu() ? 16 : 8;
  struct Candidate {
    std::uint64_t seed;
    std::size_t kernels;
    Coverage alone;
  };

  std::vector<std::uint64_t> seeds;
  std::vector<Candidate> candidates;
  Coverage coverage = everything();
  for (std::uint64_t seed = first_seed(); seed < first_seed() + seed_count; ++seed) {
    CAPTURE(seed);
    const Trial trial(device, seed);
    const std::size_t kernels = trial.plan.kernel_count();
    if (!runs_long() && (kernels == 0 || kernels > most_kernels)) continue;
    Coverage alone = everything();
    alone.add(dynamic::Access::program(trial.drawn.definition));
    alone.add(trial.plan);
    if (runs_long() || (trial.drawn.has_passes && seeds.size() < with_passes)) {
      seeds.push_back(seed);
      coverage.add(alone);
    } else {
      candidates.push_back({seed, kernels, alone});
    }
  }
  const auto gain = [&](const Candidate& candidate) {
    Coverage wider = coverage;
    wider.add(candidate.alone);
    return double(coverage.missing().size() - wider.missing().size()) / double(candidate.kernels);
  };
  while (!candidates.empty()) {
    const Candidate& best = *std::ranges::max_element(candidates, {}, gain);
    if (gain(best) == 0) break;
    seeds.push_back(best.seed);
    coverage.add(best.alone);
  }
  CHECK(coverage.missing() == std::set<std::string_view>());
  return seeds;
}

TEST_CASE("devices agree with the reference on random programs", "[devices]") {
  for (const Device& device : devices()) {
    CAPTURE(device);
    for (const std::uint64_t seed : seeds_for(device)) {
      const Trial trial(device, seed);
      CAPTURE(seed, trial.plan);
      check(trial.drawn, trial.inputs.arguments(), [&] {
        std::vector<dynamic::Buffer> results = trial.program(trial.inputs.arguments());
        device.synchronize();
        return results;
      });
    }
  }
}

}  // namespace
}  // namespace segfold::test
