// Random programs against the reference interpreter. SEGFOLD_TEST_LONG=1 draws many more, and
// SEGFOLD_TEST_SEED moves the first seed.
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

  const std::set<std::string_view>& missing() const { return missing_; }

 private:
  std::set<std::string_view> missing_;
};

TEST_CASE("lowering keeps the meaning of random programs", "[lowering]") {
  Coverage coverage;
  coverage.want_operations();
  for (std::uint64_t seed = first_seed(); seed < first_seed() + (runs_long() ? 20'000 : 500);
       ++seed) {
    CAPTURE(seed);
    const RandomProgram drawn = random_program(seed, 100);
    const ir::Program& program = dynamic::Access::program(drawn.definition);
    const DeviceInputs inputs(dynamic::Device::cpu(), drawn.inputs);
    check(drawn, inputs.arguments(), [&] {
      return run_schedule(program, inputs.arguments(),
                          [&](const ir::Range&) { return seed % 2 == 0; });
    });
    coverage.add(program);
  }
  CHECK(coverage.missing() == std::set<std::string_view>());
}

/// The program under a strategy drawn from the seed, unless that refuses its shapes.
dynamic::Program under_some_strategy(const dynamic::Definition& definition, std::uint64_t seed,
                                     dynamic::Arguments arguments) {
  const auto strategy =
      seed % 8 <= int(Strategy::columns) ? Strategy(seed % 8) : Strategy::automatic;
  dynamic::Program program(definition, {.strategy = strategy, .grain = int(seed % 5) - 2});
  try {
    program.explain(arguments);
    return program;
  } catch (const Error&) {
    REQUIRE(strategy == Strategy::small_segment);
    return dynamic::Program(definition);
  }
}

TEST_CASE("devices agree with the reference on random programs", "[devices]") {
  // Compiling is slow, so a quick run keeps a program only if it reaches something new.
  constexpr std::uint64_t most_seeds = 400;
  for (const Device& device : devices()) {
    Coverage coverage;
    coverage.want_operations();
    coverage.want_strategies();
    for (std::uint64_t seed = first_seed(); seed < first_seed() + most_seeds; ++seed) {
      CAPTURE(device, seed);
      const RandomProgram drawn = random_program(seed, 4000);
      const DeviceInputs inputs(device.handle(), drawn.inputs);
      const dynamic::Program program =
          under_some_strategy(drawn.definition, seed, inputs.arguments());
      const Plan plan = program.explain(inputs.arguments());
      Coverage wider = coverage;
      wider.add(dynamic::Access::program(drawn.definition));
      wider.add(plan);
      if (!runs_long() && (plan.kernel_count() == 0 || plan.kernel_count() > 4 ||
                           wider.missing() == coverage.missing()))
        continue;

      CAPTURE(plan);
      check(drawn, inputs.arguments(), [&] {
        std::vector<dynamic::Buffer> results = program(inputs.arguments());
        device.synchronize();
        return results;
      });
      coverage = wider;
    }
    CHECK(coverage.missing() == std::set<std::string_view>());
  }
}

}  // namespace
}  // namespace segfold::test
