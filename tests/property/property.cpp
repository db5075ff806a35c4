// Random programs against the reference interpreter. SEGFOLD_TEST_LONG=1 draws many more, and
// SEGFOLD_TEST_SEED moves the first seed.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>

#include "ir/primitives.hpp"
#include "src/program_state.hpp"
#include "tests/property/random_program.hpp"
#include "tests/property/resize.hpp"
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
  const auto out_of_range = mentions("is out of range");
  const auto unspecified = mentions("outputs are unspecified");
  std::optional<Reference> reference;
  try {
    reference.emplace(dynamic::Program(drawn.definition), arguments);
    const std::string difference = reference->difference(run(), rounding);
    CHECK(difference == "");
  } catch (const std::exception& error) {
    CHECK_THAT(error.what(), out_of_range || unspecified);
    CHECK(drawn.has_bad_index);
    if (!reference) CHECK_THROWS_WITH(run(), out_of_range || unspecified);
  }
}

using Features = std::set<std::string>;

/// The operations that results depend on, by name.
Features operations_of(const ir::Program& program) {
  std::vector<bool> live(program.graph().size());
  for (const ir::Result& result : program.results) {
    for (const ir::Id value : result.values) live[value] = true;
  }
  for (const ir::Requirement& requirement : program.requirements) {
    for (const ir::Id value : requirement.values) live[value] = true;
  }
  Features features;
  for (ir::Id id = program.graph().size(); id-- > 0;) {
    if (!live[id]) continue;
    const ir::Node& node = program[id];
    for (const ir::Id operand : node.operands) live[operand] = true;
    for (const ir::Id extent : program.shape(id)) live[extent] = true;
    features.emplace(name_of(node.op));
    if (node.op == ir::Op::primitive) features.emplace(ir::primitives()[node.index].name);
  }
  return features;
}

Features all_operations() {
  Features features;
  for (int op = 0; op < int(ir::Op::size); ++op) features.emplace(name_of(ir::Op(op)));
  for (const ir::PrimitiveInfo& primitive : ir::primitives()) features.emplace(primitive.name);
  return features;
}

Features without(Features features, const Features& others) {
  std::erase_if(features, [&](const std::string& feature) { return others.contains(feature); });
  return features;
}

TEST_CASE("lowering keeps the meaning of random programs", "[lowering]") {
  Features missing = all_operations();
  for (std::uint64_t seed = first_seed(); seed < first_seed() + 20'000; ++seed) {
    CAPTURE(seed);
    // A quick run goes on only for the operations that it has not met.
    const bool is_extra = !runs_long() && seed >= first_seed() + 400;
    if (is_extra && missing.empty()) break;
    const RandomProgram drawn = random_program(seed, 100);
    const ir::Program& program = dynamic::Access::program(drawn.definition);
    if (is_extra && without(missing, operations_of(program)) == missing) continue;
    const DeviceInputs inputs(dynamic::Device::cpu(), drawn.inputs);
    check(drawn, inputs.arguments(), [&] {
      return run_schedule(program, inputs.arguments(),
                          [&](const auto&...) { return seed % 4 < 2; });
    });
    missing = without(missing, operations_of(program));
  }
  CHECK(missing == Features());
}

/// A strategy drawn from the seed, unless that refuses the program's shapes.
Options some_strategy(const dynamic::Definition& definition, std::uint64_t seed,
                      dynamic::Arguments arguments) {
  const auto strategy = Strategy(seed / 2 % (int(Strategy::columns) + 1));
  const Options options{.strategy = strategy, .grain = int(seed % 7 % 5) - 2};
  try {
    dynamic::Program(definition, options).explain(arguments);
    return options;
  } catch (const Error&) {
    REQUIRE(strategy == Strategy::small_segment);
    return {};
  }
}

/// A random program, ready to run on one device.
struct Trial {
  Trial(const Device& device, std::uint64_t seed)
      : drawn(random_program(seed, 4000)),
        inputs(device.handle(), drawn.inputs),
        options(some_strategy(drawn.definition, seed, inputs.arguments())),
        program(drawn.definition, options),
        plan(program.explain(inputs.arguments())) {}

  /// Its operations and strategies. Phases that share a kernel pass values on, so each strategy
  /// also counts in order, and with each succession of short and long maps.
  Features features() const {
    Features found = operations_of(dynamic::Access::program(drawn.definition));
    const std::vector<bool>& is_long = drawn.long_passes;
    for (const Plan::Stage& stage : plan.stages) {
      const std::string_view strategy = name_of(stage.strategy);
      found.emplace(strategy);
      if (stage.phases < 2 || is_long.empty()) continue;
      if (!stage.commutative) found.insert(fmt::format("{} in order", strategy));
      for (std::size_t pass = 1; stage.commutative && pass < is_long.size(); ++pass)
        found.insert(fmt::format("{}, long: {}, {}", strategy, is_long[pass - 1], is_long[pass]));
    }
    return found;
  }

  RandomProgram drawn;
  DeviceInputs inputs;
  Options options;
  dynamic::Program program;
  Plan plan;
};

/// Compiling is slow, so a quick run takes the programs that reach the most that is new for each
/// of their kernels, until nothing new is left.
std::vector<std::uint64_t> seeds_for(const Device& device) {
  constexpr std::uint64_t seed_count = 400;
  constexpr std::size_t most_kernels = 4;
  struct Candidate {
    std::uint64_t seed;
    std::size_t kernels;
    Features unseen;
  };

  Features missing = all_operations();
  for (int strategy = 1; strategy <= int(Strategy::elementwise); ++strategy)
    missing.emplace(name_of(Strategy(strategy)));
  std::vector<std::uint64_t> seeds;
  std::vector<Candidate> candidates;
  for (std::uint64_t seed = first_seed(); seed < first_seed() + seed_count; ++seed) {
    CAPTURE(seed);
    const Trial trial(device, seed);
    const std::size_t kernels = trial.plan.kernel_count();
    if (runs_long()) seeds.push_back(seed);
    Features features = trial.features();
    // Finding groups takes more kernels than that by itself.
    if (kernels == 0 || (kernels > most_kernels && !features.contains("group_key"))) continue;
    candidates.push_back({seed, kernels, std::move(features)});
    missing = without(missing, candidates.back().unseen);
  }
  CHECK(missing == Features());

  while (!runs_long()) {
    const Candidate best = std::ranges::max(candidates, {}, [](const Candidate& candidate) {
      return double(candidate.unseen.size()) / double(candidate.kernels);
    });
    if (best.unseen.empty()) break;
    seeds.push_back(best.seed);
    for (Candidate& candidate : candidates)
      candidate.unseen = without(candidate.unseen, best.unseen);
  }
  return seeds;
}

/// Nothing if the program refuses the arguments, or its plan needs a size that the host waits for.
std::optional<std::set<std::string>> kernels_for(const Trial& trial, const Device& device,
                                                 dynamic::Arguments arguments) {
  const runtime::ProgramState state(trial.drawn.definition, trial.options);
  std::set<std::string> sources;
  try {
    const ir::Call call = state.signature().describe(arguments, std::nullopt);
    for (const codegen::Launch& launch :
         state.plan(device.handle().backend->target(), call).launches)
      sources.insert(launch.source);
  } catch (const Error&) {
    return std::nullopt;
  }
  return sources;
}

void check_on(const Device& device, const dynamic::Program& program, const RandomProgram& drawn,
              dynamic::Arguments arguments) {
  check(drawn, arguments, [&] {
    std::vector<dynamic::Buffer> results = program(arguments);
    device.synchronize();
    return results;
  });
}

/// Calls the same program with other sizes, some in the class of its plan and some past a guard. A
/// quick run takes only those that need no new kernel. Returns how many it took.
int check_other_sizes(const Device& device, const Trial& trial) {
  const auto compiled = kernels_for(trial, device, trial.inputs.arguments());
  if (!compiled) return 0;
  RandomProgram drawn = trial.drawn;
  drawn.has_bad_index = true;  // indices were drawn to fit the first sizes
  int taken = 0;
  for (const std::int64_t size : sizes_in(drawn.inputs)) {
    for (const std::int64_t other : {size - 1, size + 16, size / 2}) {
      if (other < 0 || other == size || taken == (runs_long() ? 6 : 4)) continue;
      CAPTURE(size, other);
      const DeviceInputs inputs(device.handle(),
                                resized(drawn.inputs, size, other, Elements::repeated));
      const auto kernels = kernels_for(trial, device, inputs.arguments());
      if (!kernels || (!runs_long() && !std::ranges::includes(*compiled, *kernels))) continue;
      check_on(device, trial.program, drawn, inputs.arguments());
      ++taken;
    }
  }
  return taken;
}

TEST_CASE("devices agree with the reference on random programs", "[devices]") {
  for (const Device& device : devices()) {
    CAPTURE(device);
    int resized_calls = 0;
    for (const std::uint64_t seed : seeds_for(device)) {
      const Trial trial(device, seed);
      CAPTURE(seed, trial.plan);
      check_on(device, trial.program, trial.drawn, trial.inputs.arguments());
      resized_calls += check_other_sizes(device, trial);
    }
    CHECK(resized_calls >= 20);
  }
}

}  // namespace
}  // namespace segfold::test
