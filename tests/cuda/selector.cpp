#include <set>

#include "tests/cuda/plans.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {
namespace {

constexpr std::int64_t million = 1 << 20;

Plan::Stage only_stage(const dynamic::Program& program, Matrix matrix, Options options = {},
                       const codegen::Gpu& gpu = {}) {
  const Plan plan = plan_for(program, matrix, options, gpu).plan;
  REQUIRE(plan.kernel_count() == 1);
  REQUIRE(plan.temporary_bytes == 0);
  return plan.stages.front();
}

TEST_CASE("the strategy follows the length of a segment") {
  const auto strategy = [](std::int64_t length) {
    return only_stage(row_sum(), {million, length}).strategy;
  };
  CHECK(strategy(2) == Strategy::many_segment);
  CHECK(strategy(64) == Strategy::many_segment);
  CHECK(strategy(65) == Strategy::small_segment);
  CHECK(strategy(6144) == Strategy::small_segment);
  CHECK(strategy(6145) == Strategy::large_segment);
  CHECK(only_stage(column_sum(), {million, 2}).strategy == Strategy::columns);
  CHECK(only_stage(column_sum(), {2, million}).strategy == Strategy::columns);
  CHECK(only_stage(doubled(), {million, 3}).strategy == Strategy::elementwise);
}

TEST_CASE("the reason names the rule and the launch") {
  CHECK_THAT(only_stage(row_sum(), {million, 702}).reason, mentions("fits in one block") &&
                                                               mentions("32 threads per segment") &&
                                                               mentions("ends peeled"));
  CHECK_THAT(only_stage(column_sum(), {million, 3}).reason, mentions("read flat"));
  CHECK_THAT(only_stage(row_mss(), {1, million}).reason, mentions("in order"));
}

TEST_CASE("the choice depends on the card and on the arithmetic") {
  const Matrix few_short{4096, 64};
  CHECK(only_stage(row_mss(), few_short).strategy == Strategy::small_segment);
  CHECK(only_stage(row_mss(), few_short, {}, {.multiprocessors = 4}).strategy ==
        Strategy::many_segment);
  CHECK(only_stage(row_sum(), {4, 4096}).strategy == Strategy::small_segment);
  CHECK(only_stage(black_scholes(), {4, 4096}).strategy == Strategy::large_segment);
}

TEST_CASE("a long segment fills whole waves of the card at hand") {
  for (const int multiprocessors : {20, 108, 132}) {
    const auto stage =
        only_stage(row_sum(), {1, 1024 * million}, {}, {.multiprocessors = multiprocessors});
    CHECK(stage.kernels[0].blocks <= 24 * multiprocessors);
    CHECK(stage.kernels[0].blocks > 23 * multiprocessors);
  }
}

TEST_CASE("each strategy can be forced on any shape, in one launch") {
  for (const Strategy strategy : {Strategy::large_segment, Strategy::small_segment,
                                  Strategy::many_segment, Strategy::columns}) {
    for (const Matrix matrix : {Matrix{1, 1},
                                {5, 0},
                                {million, 3},
                                {3, 4096},
                                {1, 4096 * million + 5},
                                {4096 * million, 7}}) {
      CAPTURE(strategy, matrix.rows, matrix.length);
      const auto stage = only_stage(row_mss(), matrix, {.strategy = strategy});
      const bool exceeds_grid = strategy == Strategy::large_segment && matrix.rows > INT32_MAX;
      CHECK(stage.strategy == (exceeds_grid ? Strategy::small_segment : strategy));
      CHECK_THAT(stage.reason, mentions("forced"));
    }
  }
  CHECK_THROWS_WITH(plan_for(row_sum(), {4096 * million, 4096}), mentions("4294967296 blocks"));
}

TEST_CASE("atomics finish only exact operators") {
  const Matrix flat{1, 64 * million};
  CHECK(only_stage(row_sum(), flat).finish == Finish::atomic);
  CHECK(only_stage(row_sum(), flat, {.finish = Finish::tree}).finish == Finish::tree);
  CHECK(only_stage(row_sum(), {100, 3}, {.finish = Finish::atomic}).finish == Finish::atomic);
  CHECK(only_stage(row_mss(), flat).finish == Finish::tree);
  CHECK_THROWS_WITH(plan_for(row_mss(), flat, {.finish = Finish::atomic}), mentions("exact"));
  CHECK_THROWS_WITH(plan_for(column_sum(), flat, {.finish = Finish::atomic}), mentions("exact"));

  const auto products = jit([](Array<int, 2> rows) { return segmented_reduce(rows, multiply); });
  CHECK(only_stage(products.handle(), flat).finish == Finish::tree);
}

TEST_CASE("a coarser grain gives fewer blocks") {
  const auto blocks = [](const dynamic::Program& program, Matrix matrix, int grain) {
    return only_stage(program, matrix, {.grain = grain}).kernels[0].blocks;
  };
  for (const Matrix matrix : {Matrix{16 * million, 8}, {million, 256}, {1, 64 * million}}) {
    CAPTURE(matrix.length);
    CHECK(blocks(row_sum(), matrix, -1) > blocks(row_sum(), matrix, 0));
    CHECK(blocks(row_sum(), matrix, 1) < blocks(row_sum(), matrix, 0));
  }
  CHECK(blocks(column_sum(), {million, 64}, 1) < blocks(column_sum(), {million, 64}, 0));
}

TEST_CASE("softmax keeps a row on chip, and splits when one block cannot do a row") {
  for (const std::int64_t length : {100, 4096, 1 << 15}) {
    const auto stage = only_stage(row_softmax(), {4096, length});
    CHECK(stage.phases == 3);
    CHECK_THAT(stage.reason, mentions("kept in registers"));
  }
  CHECK_THAT(only_stage(row_softmax(), {million, 8}).reason, mentions("shared memory"));
  CHECK(only_stage(row_softmax(), {512, 1 << 17}).phases == 3);
  CHECK(plan_for(row_softmax(), {2, million}).plan.stages.size() == 3);
}

TEST_CASE("a row of wider elements splits sooner") {
  const auto centred = [](auto rows) { return map(rows, [](auto row) { return row - max(row); }); };
  const auto floats = jit([&](Array<float, 2> rows) { return centred(rows); });
  const auto doubles = jit([&](Array<double, 2> rows) { return centred(rows); });
  for (const auto& [architecture, longest] : {std::pair{80, 1 << 15}, {90, 1 << 18}}) {
    const codegen::Gpu card = {.architecture = architecture};
    CHECK(plan_for(floats.handle(), {2, longest}, {}, card).plan.stages.size() == 1);
    CHECK(plan_for(doubles.handle(), {2, longest / 2}, {}, card).plan.stages.size() == 1);
    CHECK(plan_for(doubles.handle(), {2, longest}, {}, card).plan.stages.size() == 2);
  }
}

TEST_CASE("a stage of several phases is reported as the small-segment that it runs") {
  for (const Strategy forced : {Strategy::automatic, Strategy::large_segment}) {
    const auto stage = only_stage(row_softmax(), {512, 1 << 17}, {.strategy = forced});
    CHECK(stage.strategy == Strategy::small_segment);
    CHECK(stage.kernels[0].name == "segfold_small_segment");
    CHECK_THAT(stage.reason, mentions("several phases"));
  }
}

TEST_CASE("all row lengths to 4,096 need at most 64 kernels") {
  for (const dynamic::Program& program : {row_sum(), row_mss(), row_softmax()}) {
    std::set<std::string> sources;
    for (std::int64_t length = 1; length <= 4096; ++length) {
      sources.insert(plan_for(program, {64 * million / length, length}).launches.at(0).source);
    }
    CHECK(sources.size() <= 64);
  }
}

}  // namespace
}  // namespace segfold::test
