// With a costly monoid, a chunk spans tiles on a GPU, and stays open in its bin on the CPU. Beside
// an `argmax`, its positions must still be right.
#include <algorithm>
#include <numeric>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

TEST_CASE("a chunk that spans tiles loses no element and no position") {
  ON_EACH(devices());
  const auto program =
      jit([](Array<float, 1> xs) { return tuple(reproducible_sum(xs), argmax(xs)); });
  std::vector<float> xs = whole_numbers<float>(300'001, -9, 9);
  for (const std::size_t peak : {299'990, 170'003, 4'099, 517}) {
    xs[peak] = 10;
    const auto [sum, largest] = program(device.upload(xs));
    CHECK(sum.item() == std::accumulate(xs.begin(), xs.end(), 0.F));
    CHECK(largest.item() == std::int64_t(peak));
  }
}

TEST_CASE("a chunk that stays open in its bin loses no element and no position") {
  constexpr int bins = 3;
  constexpr int count = 50'000;
  const auto program = jit([&](Array<int, 1> keys, Array<float, 2> xs) {
                         return tuple(reduce_by_index(keys, xs, bins, reproducible_sum),
                                      reduce_by_index(keys, xs, bins, argmax));
                       }).with(finest);
  const std::vector<int> keys = whole_numbers<int>(count, 0, bins - 1);
  for (const int columns : {1, 19}) {
    const auto xs = whole_numbers<float>(std::int64_t{count} * columns, -9000, 9000);
    std::vector<double> sums(std::size_t{bins} * columns);
    std::vector<std::int64_t> largest(sums.size(), -1);
    for (std::size_t at = 0; at < xs.size(); ++at) {
      const std::size_t column = at % columns;
      const std::size_t cell = std::size_t(keys[at / columns]) * columns + column;
      sums[cell] += xs[at];
      if (largest[cell] < 0 || xs[at] > xs[largest[cell] * columns + column])
        largest[cell] = std::int64_t(at / columns);
    }
    const Device cpu = Device::cpu();
    const auto arguments = std::tuple(cpu.upload(keys), cpu.upload(xs, count, columns));
    const auto [found_sums, found_largest] = std::apply(program, arguments);
    CHECK(found_sums.to_vector() == std::vector<float>(sums.begin(), sums.end()));
    CHECK(found_largest.to_vector() == largest);
  }
}

}  // namespace
}  // namespace segfold::test
