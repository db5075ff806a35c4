// Maps, and reductions of rows, columns and other axes, on guarded memory.
#include <algorithm>
#include <array>

#include "tests/support/fixtures.hpp"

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

using Triple = std::array<std::int64_t, 3>;

/// The CPU's strategies are forced. A GPU gets shapes that lead to each of its own.
Strategies row_strategies(const Device& device) {
  return by_device<Strategies>(
      device, {Strategy::many_segment, Strategy::small_segment, Strategy::large_segment},
      {Strategy::automatic});
}

/// Both sides of the edges of the CPU's registers, blocks and chunks. They need few distinct
/// kernels.
const Matrices cpu_rows =
    runs_long() ? crossed({1, 2, 16, 37},
                          {0, 1, 2, 3, 8, 13, 16, 17, 63, 64, 100, 129, 511, 600, 2049, 4096})
                : crossed({3, 33}, {7, 49, 63, 64, 65, 79, 2047, 2049, 2200, 4096});

TEST_CASE("rows of bytes keep their order at any address", "[sanitizer]") {
  ON_EACH(devices());
  check_shapes<std::uint8_t>(
      device, hashes<std::uint8_t>(1),
      by_device(device, cpu_rows, {{300, 17, 3}, {300, 201, 5}, {3, 40'001, 15}}),
      row_strategies(device));
}

TEST_CASE("rows are summed and searched") {
  ON_EACH(devices());
  check_shapes<float>(device, sum_and_argmax<float>(1), by_device(device, cpu_rows, {{33, 79, 1}}),
                      row_strategies(device));
}

TEST_CASE("short rows have kernels for their exact length") {
  ON_EACH(devices());
  check_shapes<std::int32_t>(device, hashes<std::int32_t>(1),
                             by_device(device, crossed({35}, {1, 2, 3, 13, 16, 37}), {{700, 2}}));
  check_shapes<std::uint8_t>(device, hashes<std::uint8_t>(1),
                             by_device(device, crossed({35}, {3, 6}), {{700, 3}}));
  check_shapes<double>(device, sum_and_argmax<double>(1),
                       by_device(device, crossed({35}, {0, 5, 11}), {{35, 0}}));
}

TEST_CASE("inputs of different widths and alignments share a pass", "[sanitizer]") {
  ON_EACH(devices());
  const auto program = jit([](Array<std::int16_t, 2> a, Array<double, 2> b) {
    return segmented_reduce(cast<double>(a) * b, argmax);
  });
  for (const Matrix shape :
       by_device<Matrices>(device, {{40, 333}}, {{300, 6, 1}, {40, 333, 3}, {2, 9001, 7}})) {
    CAPTURE(shape.length);
    const GuardedMatrix<std::int16_t> a(device, shape);
    const GuardedMatrix<double> b(device, {shape.rows, shape.length}, Fence::after, 2);
    CHECK(difference(program, a.view, b.view) == "");
  }
}

TEST_CASE("later phases write exactly the elements of a misaligned output", "[sanitizer]") {
  ON_EACH(devices());
  const auto check = [&](const auto& program, const Matrices& shapes) {
    for (const Matrix shape : shapes) {
      for (const Fence fence : fences(device)) {
        CAPTURE(shape.rows, shape.length);
        const GuardedMatrix<float> rows(device, shape, fence);
        const Guarded scales(device, std::vector<float>(shape.rows), 0, fence);
        const GuardedMatrix<std::int8_t> levels(device, {shape.rows, shape.length, 5}, fence);
        // A large card shares out the longest rows, in a stage for each phase.
        if (is_simulated(device) || shape.rows > 2)
          REQUIRE(first_stage(program, rows.view).phases == 3);
        program.into(scales.view(), levels.view)(rows.view);
        const Reference expected(program, rows.view);
        CHECK(numbers_of(scales.view().handle()) == expected[0]);
        CHECK(numbers_of(levels.view.handle()) == expected[1]);
        CHECK(levels.changed_only_inside());
      }
    }
  };
  check(quantise_rows(), by_device(device, crossed({35, 48}, {3, 8, 17, 131}), {{300, 7, 1}}));
  for (const Strategy strategy : row_strategies(device)) {
    CAPTURE(strategy);
    check(quantise_rows().with({strategy}),
          by_device(device, crossed({33}, {51, 131}), {{9, 702, 1}, {3, 5001, 1}, {2, 40'001, 1}}));
    if (runs_long() && device.is_cpu())
      check_shapes<float>(device, quantise_rows().with({strategy}), cpu_rows);
  }
}

TEST_CASE("a map whose last part is shorter than a vector writes exactly its output",
          "[sanitizer]") {
  ON_EACH(devices());
  const auto program = jit([](Array<float, 2> rows) { return rows * 2; });
  for (const std::int64_t length : {1025, 1026, 1031}) {
    const GuardedMatrix<float> rows(device, {3, length, 1, 3});
    const GuardedMatrix<float> result(device, {3, length, 1, 3});
    program.into(result.view)(rows.view);
    CHECK(numbers_of(result.view.handle()) == Reference(program, rows.view)[0]);
    CHECK(result.changed_only_inside());
  }
}

TEST_CASE("a costly map keeps positions and outputs", "[sanitizer]") {
  ON_EACH(devices());
  const auto program = jit([](Array<float, 2> rows) {
    auto value = rows;
    for (int round = 0; round < 16; ++round) value = sqrt(value + 2.0F);
    return tuple(value * rows, segmented_reduce(value * rows, argmax));
  });
  const auto shapes =
      by_device<Matrices>(device, {{35, 5}, {3, 1001}}, {{40, 301, 1, 2}, {2, 9001, 3, 2}});
  check_shapes<float>(device, program, shapes);
  if (device.is_cpu()) return;
  for (const Matrix shape : shapes) {
    CHECK_THAT(first_stage(program, GuardedMatrix<float>(device, shape).view).reason,
               mentions("1 x 1 elements"));
  }
}

TEST_CASE("columns of every width are read to the last element", "[sanitizer]") {
  ON_EACH(devices());
  const auto program = sum_and_argmax<std::int16_t>(0);
  if (device.is_cpu()) {
    check_shapes<std::int16_t>(device, program, crossed({700, 1301}, {2, 3, 7, 9, 16, 17, 100}));
    check_shapes<std::int16_t>(device, program, {{3, 5000}, {130, 4100}});
    return;
  }
  for (const std::int64_t width : {2, 3, 7, 129}) {
    const Matrices shapes = crossed({9, 10, 20'003 / width}, {width});
    check_shapes<std::int16_t>(device, program, shapes);
    for (const Matrix shape : shapes) {
      CHECK_THAT(first_stage(program, GuardedMatrix<std::int16_t>(device, shape).view).reason,
                 mentions("read flat"));
    }
  }
}

TEST_CASE("columns keep their order, also through a tree of partial results", "[sanitizer]") {
  ON_EACH(devices());
  const auto program = hashes<std::int32_t>(0);
  check_shapes<std::int32_t>(
      device, program,
      by_device(device, crossed({700, 1301}, {2, 3, 7, 9, 16, 17, 100}), {{40, 1000, 0, 4}}));

  const GuardedMatrix<std::int32_t> matrix(device, {600, 252, 0, 4});
  const auto fine = program.with(finest);
  // On a GPU, more than the 4 x 4 partial results that one block of 63 vectors by 4 rows folds.
  REQUIRE(first_stage(fine, matrix.view).kernels[0].blocks > by_device(device, 1, 16));
  const Reference expected(program, matrix.view);
  CHECK(expected.difference({}, fine, matrix.view) == "");
  CHECK(expected.difference({}, fine, matrix.view) ==
        "");  // on the counters that the first call left
}

TEST_CASE("columns run several phases", "[sanitizer]") {
  ON_EACH(devices());
  const auto program = jit([](Array<int, 2> rows) {
    return map(transpose(rows), [](auto column) { return column - max(column); });
  });
  for (const Matrix shape : by_device<Matrices>(device, {{50, 72}}, {{301, 3}, {50, 72}})) {
    const GuardedMatrix<int> matrix(device, shape);
    const auto stage = first_stage(program, matrix.view);
    if (!device.is_cpu()) CHECK((stage.strategy == Strategy::columns && stage.phases == 2));
    CHECK(difference(program, matrix.view) == "");
  }
}

TEST_CASE("the columns of a middle axis stop at the end of a row, however wide") {
  ON_EACH(devices());
  const auto program = jit([](Array<std::int16_t, 3> xs) { return argmax(xs, axes(1)); });
  for (const Triple shape : by_device<std::vector<Triple>>(
           device, {{5, 131, 37}, {2, 5, 4099}, {16, 5, 2100}}, {{5, 131, 37}})) {
    CAPTURE(shape[0], shape[1], shape[2]);
    check_guarded(device, program,
                  whole_numbers<std::int16_t>(shape[0] * shape[1] * shape[2], 0, 100),
                  [&](const auto& memory) { return memory.view(shape[0], shape[1], shape[2]); });
  }
}

TEST_CASE("a segment of several rows keeps its order and stays out of the gaps", "[sanitizer]") {
  ON_EACH(devices());
  const auto program =
      jit([](Array<std::uint32_t, 2> image) { return hash_in_order(image, axes(0, 1)); });
  check_shapes<std::uint32_t>(
      device, program,
      by_device<Matrices>(device, {{9, 301, 0, 2}},
                          {{9, 1001, 1, 2}, {9, 301, 2, 2}, {2000, 6, 0, 2}}));
}

TEST_CASE("the first and last axes are reduced together, forwards and backwards") {
  ON_EACH(devices());
  const auto unordered = jit([](Array<int, 3> xs) { return argmax(xs, axes(0, 2)); });
  const auto ordered = jit([](Array<int, 3> xs) { return hash_in_order(xs, axes(0, 2)); });
  Strategies forced = row_strategies(device);
  if (device.is_cpu()) forced.push_back(Strategy::columns);
  for (const std::int64_t run : by_device<std::vector<int>>(device, {49, 70}, {49})) {
    CAPTURE(run);
    const auto values = whole_numbers<int>(50 * 18 * run, 0, 1000);
    const auto forwards = [&](const auto& memory) { return memory.view(50, 18, run); };
    const auto backwards = [&](const auto& memory) {
      return device.view(memory.data() + values.size() - 1, 50, 18, run)
          .with_strides(-18 * run, -run, -1);
    };
    check_guarded(device, unordered, values, forwards, 0, forced);
    check_guarded(device, ordered, values, backwards, 0, forced);
  }
}

TEST_CASE("every exact operator can finish atomically, on narrow and wide members", "[sanitizer]") {
  ON_EACH(devices());
  const auto program =
      jit([](Array<std::int8_t, 2> rows) {
        return map(rows, [](auto row) {
          const auto odd = cast<std::int64_t>(row) * 2 - 7;
          return tuple(reduce(row, add), reduce(odd, multiply), min(row - 20), max(odd - 20),
                       min(cast<std::uint16_t>(row + 1)), reduce(row | 48, bit_and),
                       reduce(row, bit_or), reduce(odd, bit_xor), all(row >= 0), any(row > 9));
        });
      }).with({.finish = Finish::atomic});
  const GuardedMatrix<std::int8_t> rows(device, {2, 30'000});
  if (!device.is_cpu()) REQUIRE(first_stage(program, rows.view).kernels[0].blocks > 2);
  const Reference expected(program, rows.view);
  CHECK(expected.difference({}, program, rows.view) == "");
  CHECK(expected.difference({}, program, rows.view) ==
        "");  // on the cells that the first call left
}

/// Composes affine maps that share a factor, so the members are coupled and order matters.
template <class T, int Members>
void check_large_state(const Device& device, const Strategies& forced) {
  const auto program = jit([](Array<T, 2> rows) {
    const auto mix = monoid(std::array<T, Members>{1}, [](auto a, auto b) {
      auto both = a;
      both[0] = a[0] * b[0];
      for (int i = 1; i < Members; ++i) both[i] = a[i] * b[0] + b[i];
      return both;
    });
    return map(rows, [&](auto row) {
      const auto states = map(row, [](auto x) {
        std::array<Scalar<T>, Members> state{x * 2 + 1};
        for (int i = 1; i < Members; ++i) state[i] = x + i;
        return state;
      });
      return stack(reduce(states, mix));
    });
  });
  const GuardedMatrix<T> rows(device, {2, 2101, 1});
  if (device.is_cpu()) CHECK(first_stage(program, rows.view).kernels.at(0).threads == 1);
  const Reference expected(program, rows.view);
  for (const Strategy strategy : forced) {
    CAPTURE(strategy);
    CHECK(expected.difference({}, program.with({.strategy = strategy, .grain = -2}), rows.view) ==
          "");
  }
}

TEST_CASE("a state too large for registers is combined in order", "[sanitizer]") {
  ON_EACH(devices());
  if (device.is_cpu()) return check_large_state<std::uint64_t, 65>(device, {Strategy::automatic});
  check_large_state<std::uint32_t, 72>(
      device, {Strategy::large_segment, Strategy::small_segment, Strategy::columns});
}

TEST_CASE("structs are read and written whole") {
  ON_EACH(devices());
  const auto move = jit([](Array<Particle, 1> all) {
    return map(all, [](auto one) {
      return with<"mass">(one, get<"mass">(one) + cast<double>(get<"charge">(one)));
    });
  });
  const auto weigh = jit([](Array<Sparse, 1> all) {
    return sum(select(get<"flag">(all) > 3, get<"weight">(all), 0.0F));
  });
  for (const std::int64_t count : by_device<std::vector<int>>(device, {2, 16, 45}, {45})) {
    std::vector<Particle> particles;
    std::vector<Sparse> sparse;
    for (const int value : whole_numbers<int>(count, 0, 9)) {
      const auto real = static_cast<float>(value);
      particles.push_back(
          {std::uint8_t(value), std::int16_t(-value), {real, 2 * real, 3 * real}, 0.5 * value});
      sparse.push_back({{}, std::uint8_t(value), real + 1, {}});
    }
    const auto view = [](const auto& memory) { return memory.view(); };
    check_guarded(device, move, particles, view);
    check_guarded(device, weigh, sparse, view);
  }
}

TEST_CASE("a gather faults for real elements only, whatever fills the spare lanes") {
  ON_EACH(devices());
  const auto table = device.upload({7});
  const auto lookup = jit([](Array<int, 2> indices, Array<int, 1> values) {
    return map(indices, [&](auto row) { return sum(values[row - 1]); });
  });
  for (const Strategy strategy : by_device<Strategies>(
           device, {Strategy::many_segment, Strategy::large_segment}, {Strategy::automatic})) {
    CAPTURE(strategy);
    std::vector<int> indices(3 * 53, 1);
    const auto run = [&] {
      return lookup.with({strategy})(device.upload(indices, 3, 53), table).to_vector();
    };
    CHECK(run() == std::vector<std::int64_t>(3, 371));
    indices.back() = 0;
    CHECK_THROWS_WITH(run(), mentions("out of range"));
  }
}

TEST_CASE("float sums have the same bits at any address and under every schedule") {
  ON_EACH(devices());
  const int scale = is_simulated(device) ? 1 : 40;
  for (const auto [rows, columns, axis] : {std::array{1, 25'001 * scale + 3, 1},
                                           {50 * scale, 501, 1},
                                           {250 * scale, 100, 0},
                                           {7500 * scale, 3, 0}}) {
    CAPTURE(rows, columns, axis);
    const auto program = jit([axis = axis](Array<double, 2> xs) { return sum(xs, axes(axis)); });
    const auto values = real_numbers<double>(rows * columns, -1, 1);
    const auto input = device.upload(values, rows, columns);
    REQUIRE(first_stage(program, input).kernels.at(0).blocks > by_device(device, 4, 1));
    const auto expected = program(input).to_vector();
    std::vector<double> shifted = values;
    under_several_schedules(device, [&] {
      // A GPU's plan, and with it the order of additions, depends on a view's place in its vector.
      shifted.insert(shifted.begin(), by_device(device, 1, 2), 0);
      const auto memory = device.upload(shifted);
      const auto view = device.view(memory.data() + shifted.size() - values.size(), input.extent(0),
                                    input.extent(1));
      CHECK(program(view).to_vector() == expected);
    });
  }
}

}  // namespace
}  // namespace segfold::test
