// The printer and the verifier of the lowered IR.
#include "ir/stage.hpp"
#include "segfold/segfold.hpp"
#include "src/signature.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

/// In two stages: the maxima, and then a running sum of the differences.
ir::Schedule lowered(ir::Call& call) {
  const auto program = jit([](Array<int, 2> rows) {
    return map(rows, [](auto row) { return scan(row - max(row), sum); });
  });
  const auto rows = Device::cpu().view(static_cast<const int*>(nullptr), 300, 1000);
  const ir::Program& traced = dynamic::Access::program(program.handle().definition());
  call = runtime::Signature(traced).describe(std::array{dynamic::Argument(rows.handle())},
                                             std::nullopt);
  return ir::lower(traced, call, [](const auto&...) { return false; });
}

TEST_CASE("a schedule prints its memories, stages and values") {
  ir::Call call;
  const std::string text = ir::print(lowered(call));
  CHECK_THAT(text, mentions("m2: temporary [300]"));
  CHECK_THAT(text, mentions("stage over (%"));
  CHECK_THAT(text, mentions("= running (%"));
  CHECK_THAT(text, mentions("element store %"));
}

TEST_CASE("the verifier finds what a faulty pass would leave") {
  const auto refuses = [](auto damage, const std::string& cause) {
    ir::Call call;
    ir::Schedule schedule = lowered(call);
    ir::verify(ir::Pass::form_stages, schedule);
    damage(schedule.stages);
    CHECK_THROWS_WITH(ir::verify(ir::Pass::form_stages, schedule), mentions(cause));
  };
  refuses([](auto& stages) { std::swap(stages[0], stages[1]); }, "before a stage has written it");
  refuses([](auto& stages) { stages[0].phases[0].folds.clear(); }, "before it has run");
  refuses([](auto& stages) { stages[1].phases[0].scans.clear(); }, "where it does not run");
  refuses([](auto& stages) { stages[1].segment_axes.clear(); }, "an axis that nothing binds");
}

}  // namespace
}  // namespace segfold::test
