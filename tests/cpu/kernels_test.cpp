// Every kernel against the reference, on inputs that touch an inaccessible page. One stray byte
// read or written ends the test with a segmentation fault.
#include <array>
#include <cstdint>
#include <numeric>

#include "tests/cpu/fixtures.hpp"

struct Particle {
  std::uint8_t kind;
  std::int16_t charge;
  float position[3];
  double mass;
};
BOOST_HANA_ADAPT_STRUCT(Particle, kind, charge, position, mass);

/// Reading `flag` and `weight` alone makes a record in which the float is not aligned.
struct Sparse {
  std::uint8_t unused[3];
  std::uint8_t flag;
  float weight;
  float rest[14];
};
BOOST_HANA_ADAPT_STRUCT(Sparse, unused, flag, weight, rest);

namespace segfold::test {
namespace {

using Shape = std::array<std::int64_t, 2>;
using Shapes = std::vector<Shape>;

Shapes crossed(const std::vector<std::int64_t>& rows, const std::vector<std::int64_t>& columns) {
  Shapes shapes;
  for (const std::int64_t count : rows) {
    for (const std::int64_t length : columns) shapes.push_back({count, length});
  }
  return shapes;
}

/// Both sides of the edges of registers, blocks and chunks. They need few distinct kernels.
const Shapes row_shapes =
    runs_long() ? crossed({1, 2, 16, 37},
                          {0, 1, 2, 3, 8, 13, 16, 17, 63, 64, 100, 129, 511, 600, 2049, 4096})
                : crossed({3, 33}, {7, 49, 63, 64, 65, 79, 2047, 2049, 2200, 4096});

template <class T>
void check_fenced(const auto& program, const Device& device, const std::vector<T>& values,
                  auto make_view) {
  const Fenced<T> last(values, true);
  const Fenced<T> first(values, false);
  const Reference reference(program, make_view(device, last.data()));
  CHECK(reference.difference({}, program, make_view(device, last.data())) == "");
  CHECK(reference.difference({}, program, make_view(device, first.data())) == "");
}

template <class T>
void check_shapes(const auto& program, const Shapes& shapes, const Device& device = Device::cpu()) {
  for (const Shape& shape : shapes) {
    CAPTURE(shape[0], shape[1]);
    check_fenced(program, device, whole_numbers<T>(shape[0] * shape[1], 0, 100),
                 [&](const Device& on, T* data) { return on.view(data, shape[0], shape[1]); });
  }
}

template <class T>
auto sum_and_argmax(int axis) {
  return jit([=](Array<T, 2> xs) { return tuple(sum(xs, axes(axis)), argmax(xs, axes(axis))); });
}

template <class T>
auto hashes(int axis) {
  return jit([=](Array<T, 2> xs) { return hash_in_order(xs, axes(axis)); });
}

/// Three phases, a value worth keeping, and narrow outputs. Every operation is exact.
auto quantise_rows() {
  return jit([](Array<float, 2> rows) {
    return map(rows, [](auto row) {
      auto roots = sqrt(row - min(row)) / 3.0F;
      auto scale = max(roots) + 1.0F;
      return tuple(scale, cast<std::int8_t>(roots / scale * 127.0F));
    });
  });
}

TEST_CASE("each strategy reduces rows") {
  const Strategy strategy =
      GENERATE(Strategy::many_segment, Strategy::small_segment, Strategy::large_segment);
  CAPTURE(strategy);
  check_shapes<float>(sum_and_argmax<float>(1).with({.strategy = strategy}), row_shapes);
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1).with({.strategy = strategy}), row_shapes);
  check_shapes<float>(quantise_rows().with({.strategy = strategy}),
                      runs_long() ? row_shapes : crossed({33}, {51, 131}));
}

TEST_CASE("short rows are transposed for their exact length") {
  check_shapes<std::int32_t>(hashes<std::int32_t>(1), crossed({35}, {1, 2, 3, 13, 16, 37}));
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1), crossed({35}, {3, 6}));
  check_shapes<double>(sum_and_argmax<double>(1), crossed({35}, {0, 5, 11}));
  check_shapes<float>(quantise_rows(), crossed({35}, {3, 8, 17}));
}

TEST_CASE("columns of every width") {
  const Shapes shapes = crossed({700, 1301}, {2, 3, 7, 9, 16, 17, 100});
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), shapes);
  check_shapes<std::int16_t>(hashes<std::int16_t>(0), shapes);
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), {{3, 5000}, {130, 4100}});
}

TEST_CASE("strips of columns stop at the end of a row, and may be wider than the cache") {
  const auto program = jit([](Array<std::int16_t, 3> xs) { return argmax(xs, axes(1)); });
  for (const std::array<std::int64_t, 3> shape :
       {std::array<std::int64_t, 3>{5, 131, 37}, {2, 5, 4099}, {16, 5, 2100}}) {
    CAPTURE(shape[0], shape[1], shape[2]);
    check_fenced(
        program, Device::cpu(), whole_numbers<std::int16_t>(shape[0] * shape[1] * shape[2], 0, 100),
        [&](const Device& on, auto* data) { return on.view(data, shape[0], shape[1], shape[2]); });
  }
}

TEST_CASE("segments whose runs lie side by side are read in bands") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program = jit([](Array<float, 3> xs) {
                         return tuple(sum(xs, axes(0, 2)), argmax(xs, axes(0, 2)));
                       }).with({.grain = -2});
  bool some_are_cut = false;
  for (const std::array<std::int64_t, 3> shape : {std::array<std::int64_t, 3>{3, 37, 33},
                                                  {700, 2, 35},
                                                  {130, 19, 47},
                                                  {9, 3, 2100},
                                                  {2, 2, 30'001}}) {
    CAPTURE(shape[0], shape[1], shape[2]);
    const auto values = whole_numbers<float>(shape[0] * shape[1] * shape[2], 0, 100);
    const auto view = [&](const Device& on, auto* data) {
      return on.view(data, shape[0], shape[1], shape[2]);
    };
    const Plan::Stage stage = program.explain(view(device, values.data())).stages.at(0);
    CHECK(stage.strategy == Strategy::small_segment);
    some_are_cut |= stage.kernels.size() == 2;
    check_fenced(program, device, values, view);
  }
  CHECK(some_are_cut);
}

TEST_CASE("tiles of long segments meet in order, or by atomics") {
  const auto totals = [](int axis) {
    return jit(
        [=](Array<std::int16_t, 2> xs) { return tuple(sum(xs, axes(axis)), max(xs, axes(axis))); });
  };
  const auto check_cut = [](const auto& program, Options options, Shape shape) {
    options.grain = -2;
    const auto input = Device::cpu().empty<std::int16_t>(shape[0], shape[1]);
    const Plan::Stage stage = program.with(options).explain(input).stages.at(0);
    CHECK(stage.finish == (options.finish == Finish::atomic ? Finish::atomic : Finish::tree));
    CHECK(stage.kernels.size() == (options.finish == Finish::atomic ? 3 : 2));
    check_shapes<std::int16_t>(program.with(options), {shape});
  };
  check_cut(hashes<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(0), {}, {40'001, 3});
  check_cut(hashes<std::int16_t>(0), {}, {5001, 19});
  check_cut(totals(1), {.finish = Finish::atomic}, {2, 50'001});
  check_cut(totals(0), {.finish = Finish::atomic}, {5001, 19});
}

TEST_CASE("any strides, and segments of several runs") {
  const Strategy strategy = GENERATE(Strategy::many_segment, Strategy::small_segment,
                                     Strategy::large_segment, Strategy::columns);
  CAPTURE(strategy);
  const auto unordered = jit([](Array<int, 3> xs) { return argmax(xs, axes(0, 2)); });
  const auto ordered = jit([](Array<int, 3> xs) { return hash_in_order(xs, axes(0, 2)); });
  for (const std::int64_t run : {49, 70}) {
    CAPTURE(run);
    const auto values = whole_numbers<int>(50 * 18 * run, 0, 1000);
    check_fenced(unordered.with({.strategy = strategy}), Device::cpu(), values,
                 [&](const Device& on, int* data) { return on.view(data, 50, 18, run); });
    check_fenced(
        ordered.with({.strategy = strategy}), Device::cpu(), values,
        [&](const Device& on, int* data) {
          return on.view(data + values.size() - 1, 50, 18, run).with_strides(-18 * run, -run, -1);
        });
  }
}

TEST_CASE("many-segment cuts segments of many short runs into tiles") {
  const auto program =
      jit([](Array<int, 3> xs) { return hash_in_order(xs, axes(0, 2)); }).with({.grain = -2});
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
                       }).with({.grain = -2});
  const auto seeds = Device::cpu().upload(whole_numbers<int>(32, 0, 1000));
  const auto shared = Device::cpu().upload(whole_numbers<int>(10'001, 0, 1000, 2));
  const Plan::Stage stage = program.explain(seeds, shared).stages.at(0);
  CHECK(stage.strategy == Strategy::many_segment);
  CHECK(stage.kernels.size() == 2);
  CHECK(difference(program, seeds, shared) == "");
}

TEST_CASE("structs are read and written whole") {
  const auto move = jit([](Array<Particle, 1> all) {
    return map(all, [](auto one) {
      return with<"mass">(one, get<"mass">(one) + cast<double>(get<"charge">(one)));
    });
  });
  const auto weigh = jit([](Array<Sparse, 1> all) {
    return sum(select(get<"flag">(all) > 3, get<"weight">(all), 0.0F));
  });
  for (const std::int64_t count : {2, 16, 45}) {
    std::vector<Particle> particles;
    std::vector<Sparse> sparse;
    for (const int value : whole_numbers<int>(count, 0, 9)) {
      const auto real = static_cast<float>(value);
      particles.push_back(
          {std::uint8_t(value), std::int16_t(-value), {real, 2 * real, 3 * real}, 0.5 * value});
      sparse.push_back({{}, std::uint8_t(value), real + 1, {}});
    }
    const auto view = [&](const Device& on, auto* data) { return on.view(data, count); };
    check_fenced(move, Device::cpu(), particles, view);
    check_fenced(weigh, Device::cpu(), sparse, view);
  }
}

TEST_CASE("outputs are written to their last byte and no further") {
  const auto program = quantise_rows();
  for (const std::int64_t length : {3, 8, 17, 131}) {
    const Device cpu = Device::cpu();
    const auto rows = cpu.upload(whole_numbers<float>(48 * length, 0, 100), 48, length);
    const Fenced<float> scales(std::vector<float>(48), true);
    const Fenced<std::int8_t> levels(std::vector<std::int8_t>(48 * length), true);
    program.into(cpu.view(scales.data(), 48), cpu.view(levels.data(), 48, length))(rows);
    CHECK(cpu.view(levels.data(), 48, length).to_vector() ==
          std::get<1>(program(rows)).to_vector());
  }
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
  // Whole registers need no outbox, so with 1,004 only some rows use one.
  for (const std::int64_t length : {4, 1004, 1024}) check(row_ends, length, 0, true);
  check(widen, 1024, 0, false);
  check(widen, 1001, 5, false);
}

TEST_CASE("a gather faults for real elements only, whatever fills the spare lanes") {
  const Strategy strategy = GENERATE(Strategy::many_segment, Strategy::large_segment);
  const auto lookup = jit([](Array<int, 2> indices, Array<int, 1> table) {
                        return map(indices, [&](auto row) { return sum(table[row - 1]); });
                      }).with({.strategy = strategy});
  const Device cpu = Device::cpu();
  const auto table = cpu.upload({7});
  std::vector<int> indices(3 * 53, 1);
  CHECK(lookup(cpu.upload(indices, 3, 53), table).to_vector() == std::vector<std::int64_t>(3, 371));
  indices.back() = 0;
  CHECK_THROWS_WITH(lookup(cpu.upload(indices, 3, 53), table), mentions("out of range"));
}

TEST_CASE("costly maps, and states too wide for registers") {
  const auto costly = jit([](Array<float, 2> xs) {
    auto value = xs;
    for (int round = 0; round < 16; ++round) value = sqrt(value + 2.0F);
    return segmented_reduce(value * xs, maximum);
  });
  check_shapes<float>(costly, {{35, 5}, {3, 1001}});

  const auto wide = jit([](Array<std::int64_t, 2> rows) {
    return map(rows, [](auto row) {
      const auto residues = map(row, [](auto x) {
        std::array<Scalar<std::int64_t>, 65> all;
        for (std::int64_t k = 0; k < std::ssize(all); ++k) all[k] = x ^ k;
        return all;
      });
      return sum(stack(reduce(residues, maximum)));
    });
  });
  REQUIRE(
      wide.explain(Device::cpu().empty<std::int64_t>(3, 300)).stages.at(0).kernels.at(0).threads ==
      1);
  check_shapes<std::int64_t>(wide, {{3, 300}});
}

/// Exact, and long enough to be mapped in pairs.
auto roots_of(auto value) {
  for (int round = 0; round < 8; ++round) value = sqrt(value + 2.0F) * value / 4.0F;
  return value;
}

TEST_CASE("maps in pairs take odd numbers of registers, keep values and write elements") {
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
  check_shapes<float>(program, crossed({19}, {49, 64, 65, 80, 81, 131}));
  const auto in_order = jit([](Array<float, 2> xs) {
                          return hash_in_order(bit_cast<int>(roots_of(xs / 8.0F)), axes(1));
                        }).with({.strategy = strategy});
  check_shapes<float>(in_order, crossed({19}, {49, 64, 2100}));
}

TEST_CASE("kept values pass between a phase that maps in pairs and one that does not") {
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
  check_shapes<float>(program, crossed({19}, {49, 64, 666, 2100}));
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
  check_shapes<int>(program, {{35, 21}, {2, 333}});
  check_shapes<float>(jit([](Array<float, 2> xs) { return roots_of(xs / 8.0F); }),
                      {{1, 33}, {1, 48}, {1, 1100}});
}

TEST_CASE("the code for narrower registers gives the same answers") {
  const Device device = cpu_up_to(GENERATE(16, 32));
  check_shapes<double>(sum_and_argmax<double>(1), {{35, 3}, {35, 201}, {2, 9001}}, device);
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1), {{35, 3}, {35, 37}, {2, 9001}}, device);
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), {{701, 2}, {701, 21}}, device);
  check_shapes<float>(quantise_rows(), {{35, 3}, {35, 201}}, device);
}

}  // namespace
}  // namespace segfold::test
