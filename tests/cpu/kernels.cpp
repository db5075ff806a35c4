// Paths that only the CPU's kernels have.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "bench/workloads/ragged.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

TEST_CASE("segments whose runs lie side by side are read a few runs at a time") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program = jit([](Array<float, 3> xs) {
                         return tuple(sum(xs, axes(0, 2)), argmax(xs, axes(0, 2)));
                       }).with(finest);
  bool some_are_cut = false;
  for (const std::array<std::int64_t, 3> shape : {std::array<std::int64_t, 3>{3, 37, 33},
                                                  {700, 2, 35},
                                                  {130, 19, 47},
                                                  {9, 3, 2100},
                                                  {2, 2, 30'001}}) {
    CAPTURE(shape[0], shape[1], shape[2]);
    const auto values = whole_numbers<float>(shape[0] * shape[1] * shape[2], 0, 100);
    const auto view = [&](const auto& memory) { return memory.view(shape[0], shape[1], shape[2]); };
    const Plan::Stage stage = first_stage(program, view(Guarded(device, values)));
    CHECK(stage.strategy == Strategy::small_segment);
    some_are_cut |= stage.kernels.size() == 2;
    check_guarded(device, program, values, view);
  }
  CHECK(some_are_cut);
}

TEST_CASE("tiles of long segments meet in order, even if atomics are asked for") {
  const auto totals = [](int axis) {
    return jit(
        [=](Array<std::int16_t, 2> xs) { return tuple(sum(xs, axes(axis)), max(xs, axes(axis))); });
  };
  const auto check_cut = [](const auto& program, Options options, Matrix shape) {
    options.grain = -2;
    const auto input = Device::cpu().empty<std::int16_t>(shape.rows, shape.length);
    const Plan::Stage stage = program.with(options).explain(input).stages.at(0);
    CHECK(stage.finish == Finish::tree);
    CHECK(stage.kernels.size() == 2);
    check_shapes<std::int16_t>(Device::cpu(), program.with(options), {shape});
  };
  check_cut(hashes<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(0), {}, {40'001, 3});
  check_cut(hashes<std::int16_t>(0), {}, {5001, 19});
  check_cut(totals(1), {.finish = Finish::atomic}, {2, 50'001});
  check_cut(totals(0), {.finish = Finish::atomic}, {5001, 19});
}

TEST_CASE("many-segment cuts segments of many short runs into tiles") {
  const auto program =
      jit([](Array<int, 3> xs) { return hash_in_order(xs, axes(0, 2)); }).with(finest);
  const auto input = Device::cpu().upload(whole_numbers<int>(500 * 18 * 9, 0, 1000), 500, 18, 9);
  const Plan::Stage stage = program.explain(input).stages.at(0);
  CHECK(stage.strategy == Strategy::many_segment);
  CHECK(stage.kernels.size() == 2);
  CHECK(difference(program, input) == "");
}

TEST_CASE("many-segment cuts long segments that need no transposing") {
  const auto program = jit([](Array<int, 1> seeds, Array<int, 1> shared) {
                         return map(seeds, [&](auto seed) {
                           return tuple(hash_in_order(shared ^ seed), argmax(shared * seed % 1009));
                         });
                       }).with(finest);
  const auto seeds = Device::cpu().upload(whole_numbers<int>(32, 0, 1000));
  const auto shared = Device::cpu().upload(whole_numbers<int>(10'001, 0, 1000, 2));
  const Plan::Stage stage = program.explain(seeds, shared).stages.at(0);
  CHECK(stage.strategy == Strategy::many_segment);
  CHECK(stage.kernels.size() == 2);
  CHECK(difference(program, seeds, shared) == "");
}

TEST_CASE("results too large for the cache are exact at any alignment and row length") {
  const Device device = cpu_up_to(GENERATE(32, 64));
  const auto row_ends = jit([](Array<std::int16_t, 2> rows) {
    return map(rows, [](auto row) { return cast<std::int64_t>(row) + sum(row); });
  });
  const auto widen = jit([](Array<std::int16_t, 2> rows) { return cast<std::int64_t>(rows); });
  constexpr std::int64_t most = (2 << 20) + 10'000;
  constexpr std::int64_t untouched = -1;
  const auto values = whole_numbers<std::int16_t>(most, 0, 1000);

  const auto check = [&](const auto& program, std::int64_t length, std::int64_t offset,
                         bool adds_sum) {
    CAPTURE(length, offset, adds_sum);
    const std::int64_t rows = most / length;
    std::vector<std::int64_t> expected(most + 16, untouched);
    const auto written = device.upload(expected);
    for (std::int64_t first = 0; first < rows * length; first += length) {
      const auto* row = values.data() + first;
      const std::int64_t total = adds_sum ? std::accumulate(row, row + length, 0) : 0;
      for (std::int64_t i = 0; i < length; ++i) expected[offset + first + i] = row[i] + total;
    }
    program.into(device.view(written.data() + offset, rows, length))(
        device.view(values.data(), rows, length));
    CHECK(std::memcmp(written.data(), expected.data(), expected.size() * 8) == 0);
  };
  check(row_ends, 3, 1, true);
  check(row_ends, 9001, 3, true);
  check(widen, 1001, 0, false);
  // Whole registers need no write combining, so with 1,004 only some rows use it.
  for (const std::int64_t length : {4, 1004, 1024}) check(row_ends, length, 0, true);
  check(widen, 1024, 0, false);
  check(widen, 1001, 5, false);
}

/// Exact, and long enough to be mapped in pairs.
auto roots_of(auto value) {
  for (int round = 0; round < 8; ++round) value = sqrt(value + 2.0F) * value / 4.0F;
  return value;
}

TEST_CASE("scans too large for the cache are exact along columns and ragged rows") {
  const Device device = Device::cpu();
  constexpr std::int64_t most = (2 << 20) + 10'000;
  const auto values = whole_numbers<std::int16_t>(most, 0, 1000);
  // `back(i)` is how far before element i the one before it in its segment is, or 0.
  const auto check = [&](std::int64_t count, std::int64_t offset, auto back, auto run) {
    std::vector<std::int64_t> expected(most + 16, -1);
    const auto written = device.upload(expected);
    for (std::int64_t i = 0; i < count; ++i)
      expected[offset + i] = values[i] + (back(i) == 0 ? 0 : expected[offset + i - back(i)]);
    run(written.data() + offset);
    CHECK(std::memcmp(written.data(), expected.data(), expected.size() * 8) == 0);
  };

  const auto down = jit([](Array<std::int16_t, 2> xs) { return scan(xs, axes(0), sum); });
  for (const std::int64_t width : {3, 50, 64, 1'001, 9'001}) {
    CAPTURE(width);
    const std::int64_t rows = most / width;
    check(
        rows * width, width % 8, [&](std::int64_t i) { return i < width ? 0 : width; },
        [&](std::int64_t* out) {
          down.into(device.view(out, rows, width))(device.view(values.data(), rows, width));
        });
  }

  std::vector<int> offsets = offsets_of(whole_numbers<int>(20'000, 0, 9));
  for (const int length : whole_numbers<int>(500, 0, 3'000))
    offsets.push_back(offsets.back() + length);
  offsets.push_back(most);
  const auto along = jit([](Segments rows, Array<std::int16_t, 1> xs) {
    return concat(map(split(xs, rows), [](auto row) { return scan(row, sum); }));
  });
  check(
      most, 3, [&](std::int64_t i) { return std::ranges::binary_search(offsets, i) ? 0 : 1; },
      [&](std::int64_t* out) {
        along.into(device.view(out, most))(device.segments(device.upload(offsets)),
                                           device.view(values.data(), most));
      });
}

TEST_CASE("maps in pairs take odd numbers of registers, save values and write elements") {
  const Strategy strategy =
      GENERATE(Strategy::many_segment, Strategy::small_segment, Strategy::large_segment);
  CAPTURE(strategy);
  const auto program = jit([](Array<float, 2> rows) {
                         return map(rows, [](auto row) {
                           const auto roots = roots_of(row / 8.0F);
                           const auto scaled = roots_of(roots / (max(roots) + 1.0F));
                           return tuple(scaled, argmax(scaled));
                         });
                       }).with({.strategy = strategy});
  check_shapes<float>(Device::cpu(), program, crossed({19}, {49, 64, 65, 80, 81, 131}));
  const auto in_order = jit([](Array<float, 2> xs) {
                          return hash_in_order(bit_cast<int>(roots_of(xs / 8.0F)), axes(1));
                        }).with({.strategy = strategy});
  check_shapes<float>(Device::cpu(), in_order, crossed({19}, {49, 64, 2100}));
}

TEST_CASE("saved values pass between a phase that maps in pairs and one that does not") {
  const Strategy strategy =
      GENERATE(Strategy::many_segment, Strategy::small_segment, Strategy::large_segment);
  const bool pairs_first = GENERATE(false, true);
  CAPTURE(strategy, pairs_first);
  const auto program = jit([=](Array<float, 2> rows) {
                         return map(rows, [=](auto row) {
                           const auto kept = sqrt(row) / 3.0F;
                           const auto shifted = max(pairs_first ? roots_of(kept) : kept) + kept;
                           return pairs_first ? shifted : roots_of(shifted);
                         });
                       }).with({.strategy = strategy});
  check_shapes<float>(Device::cpu(), program, crossed({19}, {49, 64, 666, 2100}));
}

TEST_CASE("a map in pairs may gather, loop and convert") {
  const auto program = jit([](Array<int, 2> rows) {
    const auto table = rows[0];
    const auto term = [&](Scalar<int> x) {
      const auto narrow = cast<float>(cast<Half>(cast<float>(x) / 7.0F));
      const auto counted = sum(map(iota(x % 3), [&](auto i) { return cast<int>(i) + x; }));
      return cast<int>(roots_of(narrow)) + table[x % 20] + cast<int>(counted);
    };
    return map(rows, [&](auto row) { return argmin(map(row, term)); });
  });
  check_shapes<int>(Device::cpu(), program, {{35, 21}, {2, 333}});
  check_shapes<float>(Device::cpu(), jit([](Array<float, 2> xs) { return roots_of(xs / 8.0F); }),
                      {{1, 33}, {1, 48}, {1, 1100}});
}

TEST_CASE("a map in pairs takes 64-bit types in registers of every size") {
  const auto program = jit([](Array<float, 2> rows) {
    const auto term = [&](Scalar<float> x) {
      const auto wide = cast<double>(roots_of(x / 8.0F)) * 1000.0 + cast<double>(x);
      const auto index = cast<std::int64_t>(wide) % 20;
      const auto chosen = select(index < 9, wide, cast<double>(rows[0][index]));
      return cast<float>(cast<BFloat16>(cast<float>(chosen))) + cast<float>(cast<int>(index));
    };
    return map(rows, [&](auto row) { return map(row, term); });
  });
  check_shapes<float>(cpu_up_to(GENERATE(16, 32, 64)), program, {{2, 333}});
}

TEST_CASE("the code for narrower registers gives the same answers") {
  const Device device = cpu_up_to(GENERATE(16, 32));
  check_shapes<double>(device, sum_and_argmax<double>(1), {{35, 3}, {35, 201}, {2, 9001}});
  check_shapes<std::uint8_t>(device, hashes<std::uint8_t>(1), {{35, 3}, {35, 37}, {2, 9001}});
  check_shapes<std::int16_t>(device, sum_and_argmax<std::int16_t>(0), {{701, 2}, {701, 21}});
  check_shapes<float>(device, quantise_rows(), {{35, 3}, {35, 201}});
}

TEST_CASE("a long segment saves values between phases while they fit") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program = workloads::ragged_softmax().with({.grain = 2});
  const auto offsets = offsets_of({129, 5, 2049, 8192, 8193, 0, 32'768, 32'769, 143}, 3);
  CHECK(difference_within({.relative = 2e-5}, program, device.segments(device.upload(offsets)),
                          device.upload(real_numbers<float>(offsets.back(), -5, 5))) == "");
}

TEST_CASE("a long partition runs in rounds that share their scratch") {
  const auto program = jit([](Array<int, 1> keys, Array<int, 1> x, Scalar<std::int64_t> bins) {
                         return get<0>(reduce_by_index(keys, hash_terms(x), bins, digits));
                       }).with(finest);
  constexpr int bins = 600'001;
  constexpr int count = 8 * bins + 11;
  auto keys = whole_numbers<int>(count, 0, bins - 1);
  std::fill_n(keys.begin() + count / 2, 200'000, 77);
  std::vector<std::uint32_t> expected(bins);
  for (const int key : keys) expected[key] = append_to_hash(expected[key], key);
  const auto input = Device::cpu().upload(keys);
  CHECK((program(input, input, bins).to_vector() == expected));
  const Plan::Stage stage = program.explain(input, input, bins).stages.back();
  CHECK(stage.kernels.size() > 2);
  CHECK(stage.scratch_bytes < 8 * std::int64_t{count});
}

}  // namespace
}  // namespace segfold::test
