// States that are too large for registers, in every kernel family that takes them.
#include <array>

#include "codegen/planner.hpp"
#include "src/backend.hpp"
#include "src/signature.hpp"
#include "src/simulator/cubin.hpp"
#include "src/toolchain.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Word = std::uint64_t;
/// With the slope and a byte, just over 1 KiB.
constexpr std::size_t offset_count = 127;

/// Composes affine maps of one slope, which do not commute, and gives a checksum of the result.
template <int Rank>
auto compose(const Array<Word, Rank>& xs, auto reduce) {
  using Offsets = std::array<Word, offset_count>;
  const auto affine = monoid(tuple(1, Offsets{}, 0), [](auto a, auto b) {
    auto [slope, offsets, low] = b;
    for (std::size_t i = 0; i < offset_count; ++i) offsets[i] += get<1>(a)[i] * slope;
    return tuple(get<0>(a) * slope, offsets, low + get<2>(a) * cast<std::uint8_t>(slope));
  });
  std::array<Array<Word, Rank>, offset_count> offsets;
  for (std::size_t i = 0; i < offset_count; ++i) offsets[i] = xs + i;
  const auto [slope, sums, low] = reduce(tuple(xs | 1, offsets, cast<std::uint8_t>(xs)), affine);
  auto checksum = slope + cast<Word>(low);
  for (const auto& sum : sums) checksum = checksum * 3 + sum;
  return checksum;
}

/// The driver reserves a kernel's stack for every thread that the card can hold.
void check(const auto& program, Options options, const char* kernel, const auto&... arguments) {
  CAPTURE(kernel);
  CHECK(difference(program.with(options), arguments...) == "");
  const ir::Program& traced = dynamic::Access::program(program.handle().definition());
  const std::vector<dynamic::Argument> list{arguments.handle()...};
  const codegen::Target& target = gpu().handle().backend->target();
  const auto launches =
      codegen::plan(traced, runtime::Signature(traced).describe(list, std::nullopt), target,
                    options)
          .launches;
  CHECK(launches.back().entry == kernel);
  CHECK(launches.back().blocks.hint() <= std::get<codegen::Gpu>(target).multiprocessors);
  const std::string cubin =
      runtime::compile_cubin(launches.back().source, 90, runtime::LineInfo::included);
  CHECK(simulator::read_kernel_facts(cubin, kernel).value().local_bytes < 1024);
}

Buffer<Word, 2> matrix(int rows, int length) {
  return gpu().upload(whole_numbers<Word>(rows * length, 0, 1000), rows, length);
}

TEST_CASE("a huge state stays off the stack, in rows and columns") {
  const auto by_rows = [](auto items, auto affine) { return segmented_reduce(items, affine); };
  const auto rows = jit([&](Array<Word, 2> xs) { return compose(xs, by_rows); });
  check(rows, {.strategy = Strategy::large_segment, .grain = -2}, "segfold_large_segment",
        matrix(2, 1500));
  if (!runs_long()) return;
  check(rows, {Strategy::many_segment}, "segfold_many_segment", matrix(700, 3));

  const auto in_order = [](auto items, auto affine) { return reduce(items, affine); };
  check(jit([&](Array<Word, 2> xs) { return compose(xs, in_order); }), {}, "segfold_columns",
        matrix(900, 3));
  const auto two_phases = jit([&](Array<Word, 2> xs) {
    return map(xs, [&](Array<Word, 1> row) {
      return compose(Array<Word, 1>(row + compose(row, in_order)), in_order);
    });
  });
  check(two_phases, {}, "segfold_small_segment", matrix(5, 300));
}

TEST_CASE("a huge state stays off the stack, in scans") {
  if (!runs_long()) return;
  const auto scanned = [](auto items, auto affine) { return scan(items, affine); };
  const auto along = [&](Array<Word, 1> row) { return compose(row, scanned); };
  const auto rows = jit([&](Array<Word, 2> xs) { return map(xs, along); });
  // These hold the most records at once.
  const auto folded = jit([](Array<Word, 2> xs) {
    return map(xs, [](Array<Word, 1> row) {
      return compose(row,
                     [](auto items, auto affine) { return reduce(scan(items, affine), affine); });
    });
  });
  check(folded, {Strategy::large_segment}, "segfold_large_segment", matrix(1, 300));
  check(folded, {Strategy::small_segment}, "segfold_small_segment", matrix(3, 100));
  check(rows, {Strategy::many_segment}, "segfold_many_segment", matrix(40, 3));
  check(rows, {Strategy::columns}, "segfold_columns", matrix(3, 100));
  check(jit([&](Segments runs, Array<Word, 1> xs) { return concat(map(split(xs, runs), along)); }),
        finest, "segfold_ragged_rows", gpu().segments(gpu().upload({0, 3, 3, 290, 300})),
        gpu().upload(whole_numbers<Word>(300, 0, 1000)));
}

TEST_CASE("a huge state stays off the stack, by key") {
  const auto keyed = jit([](Array<Word, 1> xs) {
    return compose(xs, [&](auto items, auto affine) {
      return reduce_by_index(cast<int>(xs % 5), items, 6, affine);
    });
  });
  check(keyed, {.grain = -2}, "segfold_sorted_rows",
        gpu().upload(whole_numbers<Word>(3000, 0, 1000)));
}

}  // namespace
}  // namespace segfold::test
