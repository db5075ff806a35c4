#include <set>

#include "tests/support/fixtures.hpp"
#include "tests/support/planning.hpp"

namespace segfold::test {
namespace {

/// Plans for 16-byte registers, which every processor has. `explain` reads no element.
Plan plan_for(const auto& program, std::int64_t rows, std::int64_t columns) {
  alignas(64) static const int never_read = 0;
  return program.explain(cpu_up_to(16).view(&never_read, rows, columns));
}

Strategy strategy_for(const auto& program, std::int64_t rows, std::int64_t columns) {
  const Plan plan = plan_for(program, rows, columns);
  REQUIRE(plan.stages.size() == 1);
  CHECK(!plan.stages[0].reason.empty());
  return plan.stages[0].strategy;
}

const auto row_sums = [] {
  return jit([](Array<int, 2> xs) { return segmented_reduce(xs, add); });
};

TEST_CASE("the strategy follows the shape") {
  const auto sums = row_sums();
  CHECK(strategy_for(sums, 1 << 20, 3) == Strategy::many_segment);
  CHECK(strategy_for(sums, 1 << 10, 12) == Strategy::many_segment);
  CHECK(strategy_for(sums, 1 << 24, 12) == Strategy::small_segment);
  CHECK(strategy_for(sums, 1 << 20, 200) == Strategy::small_segment);
  CHECK(strategy_for(sums, 1 << 10, 1 << 16) == Strategy::large_segment);
  CHECK(strategy_for(sums, 1, 200) == Strategy::large_segment);

  const auto squares = jit([](Array<int, 2> xs) {
    return map(iota(length(xs)), [&](auto row) { return max(iota(length(xs, 1)) ^ row); });
  });
  CHECK(strategy_for(squares, 1 << 10, 1 << 16) == Strategy::many_segment);

  const auto hashes = jit([](Array<int, 2> xs) { return hash_in_order(xs, axes(1)); });
  CHECK(strategy_for(hashes, 1 << 20, 50) == Strategy::many_segment);
  CHECK(strategy_for(sums, 1 << 20, 50) == Strategy::small_segment);

  const auto variances =
      jit([](Array<int, 2> xs) { return segmented_reduce(cast<float>(xs), variance); });
  CHECK(strategy_for(variances, 1 << 24, 5) == Strategy::many_segment);

  const auto column_sums = jit([](Array<int, 2> xs) { return reduce(xs, add); });
  for (const std::int64_t width : {2, 100, 1 << 20}) {
    CHECK(strategy_for(column_sums, 1000, width) == Strategy::columns);
  }
  CHECK(strategy_for(jit([](Array<int, 2> xs) { return xs * 2; }), 1000, 3) ==
        Strategy::elementwise);
}

TEST_CASE("a matrix product runs along the rows of its right operand") {
  const auto square = jit([](Array<int, 2> xs) {
    return map(xs, [&](auto row) {
      return map(transpose(xs), [&](auto column) { return sum(row * column); });
    });
  });
  CHECK(strategy_for(square, 500, 500) == Strategy::columns);
}

TEST_CASE("small inputs are one task, and a few long segments are many") {
  const Plan::Stage small = plan_for(row_sums(), 8, 8).stages.at(0);
  REQUIRE(small.kernels.size() == 1);
  CHECK(small.kernels[0].blocks == 1);
  CHECK(small.scratch_bytes == 0);

  const Plan::Stage huge = plan_for(row_sums(), 2, std::int64_t{1} << 36).stages.at(0);
  CHECK(huge.kernels.at(0).blocks >= 256);
  CHECK(huge.scratch_bytes < 1 << 20);
}

TEST_CASE("the grain scales the work of a task") {
  const auto tasks = [](int grain) {
    return plan_for(row_sums().with({.grain = grain}), 1 << 20, 64)
        .stages.at(0)
        .kernels.at(0)
        .blocks;
  };
  CHECK(tasks(-1) > tasks(0) * 3 / 2);
  CHECK(tasks(0) > tasks(1) * 3 / 2);
}

TEST_CASE("what cannot be forced is refused with the reason") {
  const auto small = row_sums().with({.strategy = Strategy::small_segment});
  CHECK(strategy_for(small, 5, 4096) == Strategy::small_segment);
  CHECK_THROWS_WITH(plan_for(small, 5, 4097), mentions("4096") && mentions("4097"));

  const auto inexact = jit([](Array<int, 2> xs) { return segmented_reduce(cast<float>(xs), add); });
  CHECK_THROWS_WITH(plan_for(inexact.with({.finish = Finish::atomic}), 5, 100), mentions("exact"));
}

TEST_CASE("phases share a kernel while a row fits the cache") {
  const auto centre =
      jit([](Array<int, 2> xs) { return map(xs, [](auto row) { return row - max(row); }); });
  CHECK(plan_for(centre, 1000, 4096).kernel_count() == 1);
  CHECK(plan_for(centre, 2, 1 << 26).stages.size() == 2);
}

TEST_CASE("all row lengths to 4,096 need at most 64 kernels") {
  const auto program = jit([](Array<float, 2> xs) { return segmented_reduce(xs, add); });
  const runtime::ProgramState state(program.handle().definition(), {});
  const codegen::Cpu cpu = {.name = "AVX-512", .vector_bytes = 64};
  static const float never_read = 0;
  std::set<std::string> sources;
  for (std::int64_t length = 1; length <= 4096; ++length) {
    const auto rows = Device::cpu().view(&never_read, length % 2 == 0 ? 100'000 : 1000, length);
    const std::array<dynamic::Argument, 1> arguments = {rows.handle()};
    const auto call = state.signature().describe(arguments, std::nullopt);
    for (const codegen::Launch& launch : state.plan(cpu, call).launches)
      sources.insert(launch.source);
  }
  CHECK(sources.size() > 8);
  CHECK(sources.size() <= 64);
}

TEST_CASE("ragged work is balanced, and its scratch grows with tasks alone") {
  const Device device = Device::cpu();
  const auto program = jit([](Segments rows, Array<float, 1> x) { return sum(x, rows); });
  constexpr int size = 1 << 22;
  const auto x = device.empty<float>(size);
  for (const auto& lengths : {std::vector{size}, std::vector<int>(size)}) {
    const Plan plan = program.explain(device.segments(device.upload(offsets_of(lengths))), x);
    const Plan::Stage& stage = plan.stages.at(0);
    CHECK(stage.strategy == Strategy::ragged);
    CHECK(stage.kernels.at(0).blocks >= 32);
    CHECK(plan.temporary_bytes + stage.scratch_bytes <= 512 * stage.kernels.at(0).blocks);
    CHECK(stage.kernels.at(0).blocks <= size / 25'000);
  }
}

TEST_CASE("private tables take far less memory than the input") {
  const Device device = Device::cpu();
  const auto program = jit([](Array<int, 1> keys, Array<float, 1> x, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, x, bins, add);
  });
  constexpr std::int64_t count = 1 << 26;
  const auto keys = device.empty<int>(count);
  const auto x = device.empty<float>(count);
  for (const int bins : {256, 1 << 14}) {
    const Plan::Stage stage = program.explain(keys, x, bins).stages.back();
    CHECK(stage.strategy == Strategy::keyed);
    CHECK(stage.kernels.at(0).blocks >= 16);
    CHECK(stage.scratch_bytes <= count / 4);
  }
}

}  // namespace
}  // namespace segfold::test
