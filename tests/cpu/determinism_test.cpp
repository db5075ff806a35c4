#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <cfenv>

#include "tests/cpu/fixtures.hpp"

namespace segfold::test {
namespace {

TEST_CASE("float sums have the same bits at any address and with any number of threads") {
  const auto [rows, columns, axis] = GENERATE(table<std::int64_t, std::int64_t, int>(
      {{1, 1'000'003, 1}, {2000, 501, 1}, {10'000, 100, 0}, {300'000, 3, 0}}));
  CAPTURE(rows, columns, axis);
  const auto program = jit([axis = axis](Array<double, 2> xs) { return sum(xs, axes(axis)); });
  const auto values = real_numbers<double>(rows * columns, -1, 1);
  const Device cpu = Device::cpu();
  const auto input = cpu.upload(values, rows, columns);
  REQUIRE(program.explain(input).stages.at(0).kernels.at(0).blocks > 4);
  const auto expected = program(input).to_vector();

  const tbb::global_control more_than_cores(tbb::global_control::max_allowed_parallelism, 5);
  const auto shifted = cpu.empty<double>(rows * columns + 8);
  for (const int threads : {1, 2, 5}) {
    double* data = shifted.data() + threads;
    std::ranges::copy(values, data);
    const auto view = cpu.view(data, rows, columns);
    tbb::task_arena(threads).execute([&] { CHECK(program(view).to_vector() == expected); });
  }
}

TEST_CASE("the caller's rounding mode neither reaches a kernel nor is lost") {
  const auto thirds = jit([](Array<float, 1> xs) { return 1.0F / xs; });
  const auto three = Device::cpu().upload({3.0F});
  thirds(three);
  std::fesetround(FE_DOWNWARD);
  const float result = thirds(three).to_vector().at(0);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(result == 0x1.555556p-2F);
  CHECK(mode == FE_DOWNWARD);
}

}  // namespace
}  // namespace segfold::test
