// Launches, sectors and bank conflicts, as the simulator counts them.
#include "src/simulator/simulator.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

TEST_CASE("short rows pass through shared memory without conflicts or extra sectors",
          "[sanitizer]") {
  const auto program = jit([](Array<int, 2> rows) {
                         return segmented_reduce(rows, add);
                       }).with({Strategy::many_segment});
  for (const std::int64_t length : {12, 16, 24, 32, 48, 64, 17, 33, 18}) {
    CAPTURE(length);
    const GuardedMatrix<int> rows(gpu(), {512, length});
    REQUIRE_THAT(first_stage(program, rows.view).reason, mentions("through shared memory"));
    const auto traffic =
        simulator::measure_traffic([&] { CHECK(difference(program, rows.view) == ""); });
    if (gpu() != tiny_card()) continue;
    CHECK(traffic.bank_conflicts == 0);
    CHECK(traffic.sectors_touched * 32 == traffic.bytes_needed);
  }
}

TEST_CASE("a block that takes many rows reads their shared weights once", "[sanitizer]") {
  const auto program = jit([](Array<int, 2> rows, Array<int, 1> weights) {
    return map(rows, [&](auto row) { return row * weights + reduce(row, add); });
  });
  for (const Matrix matrix : {Matrix{1001, 256}, {259, 1024}, {131, 2056}}) {
    CAPTURE(matrix.length);
    const GuardedMatrix<int> rows(gpu(), matrix);
    const auto weights = gpu().upload(whole_numbers<int>(matrix.length, -9, 9));
    REQUIRE(first_stage(program, rows.view, weights).strategy == Strategy::small_segment);
    const auto traffic =
        simulator::measure_traffic([&] { CHECK(difference(program, rows.view, weights) == ""); });
    if (gpu() == tiny_card()) CHECK(traffic.sectors_touched * 100 < traffic.sectors_needed * 105);
  }
}

TEST_CASE("A ragged sum is one launch, waits for nothing, and reads each sector about once") {
  const Device card = tiny_card();
  const auto program = jit([](Segments rows, Array<float, 1> x) { return sum(x, rows); });
  for (const auto& [name, lengths] : distributions(1 << 15)) {
    const auto offsets = offsets_of(lengths);
    if (offsets.back() < 1 << 15) continue;
    CAPTURE(name);
    const Segments rows = card.segments(card.upload(offsets));
    const auto x = card.upload(std::vector<float>(offsets.back(), 1));
    const auto sums = program(rows, x);
    card.synchronize();
    const simulator::Traffic traffic = simulator::measure_traffic([&] {
      const simulator::Activity before = simulator::activity();
      program.into(sums)(rows, x);
      CHECK(simulator::activity().waits == before.waits);
      CHECK(simulator::activity().launches == before.launches + 1);
      card.synchronize();
    });
    CHECK(double(traffic.sectors_touched) * 32 < 1.15 * double(traffic.bytes_needed));
    CHECK(traffic.bank_conflicts * 3 <= traffic.shared_passes);
  }
}

TEST_CASE("Ragged rows leave their carries in whole sectors") {
  const Device card = tiny_card();
  constexpr int width = 48;
  const auto program =
      jit([](Segments rows, Array<float, 2> x) { return segmented_reduce(x, rows, add); });
  for (const auto& [name, lengths] : distributions(1 << 11)) {
    const auto offsets = offsets_of(lengths);
    if (offsets.back() < 1 << 11) continue;
    CAPTURE(name);
    const Segments rows = card.segments(card.upload(offsets));
    const auto x =
        card.upload(whole_numbers<float>(offsets.back() * width, 0, 9), offsets.back(), width);
    card.synchronize();
    const simulator::Traffic traffic =
        simulator::measure_traffic([&] { CHECK(difference(program, rows, x) == ""); });
    CHECK(traffic.sectors_touched * 100 < traffic.sectors_needed * 105);
  }
}

TEST_CASE("Offsets are checked in one launch") {
  const auto offsets = tiny_card().upload({2, 4, 4, 9});
  const simulator::Activity before = simulator::activity();
  const Segments segments = tiny_card().segments(offsets);
  CHECK(simulator::activity().launches == before.launches + 1);
  CHECK(segments.element_count() == 7);
}

}  // namespace
}  // namespace segfold::test
