// Runs each kernel on views between forbidden bytes, and compares it with the interpreter.
#include <algorithm>
#include <array>

#include "tests/cuda/gpu.hpp"
#include "tests/cuda/hash.hpp"
#include "tests/cuda/plans.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/reference.hpp"

namespace segfold::test {
namespace {

/// A matrix of small whole numbers, where no kernel may touch the bytes before it, after it, or
/// between its rows.
template <class T>
struct Guarded {
  explicit Guarded(Matrix matrix, int gap = 0, std::uint64_t seed = 1)
      : pitch(matrix.length + gap),
        initial(whole_numbers<T>(matrix.skip + matrix.rows * pitch + 16, 0, 9, seed)),
        memory(gpu().upload(initial)),
        view(gpu()
                 .view(memory.data() + matrix.skip, matrix.rows, matrix.length)
                 .with_strides(pitch, 1)) {
    forbid(memory.data(), matrix.skip);
    forbid(view.data() + matrix.rows * pitch, 16);
    for (std::int64_t row = 0; gap > 0 && row < matrix.rows; ++row) {
      forbid(view.data() + row * pitch + matrix.length, gap);
    }
  }

  /// How a stray write shows on a real GPU.
  bool changed_only_inside() const {
    std::vector<T> now = memory.to_vector();
    for (std::int64_t row = 0; row < view.extent(0); ++row) {
      const std::int64_t first = view.data() - memory.data() + row * pitch;
      std::copy_n(initial.begin() + first, view.extent(1), now.begin() + first);
    }
    return now == initial;
  }

  std::int64_t pitch;
  std::vector<T> initial;
  Buffer<T, 1> memory;
  View<T, 2> view;
};

Plan::Stage stage_of(const auto& program, const auto&... arguments) {
  return program.explain(arguments...).stages.at(0);
}

TEST_CASE("bytes at any address are peeled, in order", "[sanitizer]") {
  const auto program =
      jit([](Array<std::uint8_t, 2> rows) { return hash(cast<std::uint32_t>(rows), axes(1)); });
  for (const Matrix matrix : {Matrix{300, 17, 3}, {300, 201, 5}, {3, 40'001, 15}}) {
    CAPTURE(matrix.length);
    const Guarded<std::uint8_t> rows(matrix);
    CHECK(difference(program, rows.view) == "");
  }
}

TEST_CASE("inputs of different widths and alignments share a walk", "[sanitizer]") {
  const auto program = jit([](Array<std::int16_t, 2> a, Array<double, 2> b) {
    return segmented_reduce(cast<double>(a) * b, argmax);
  });
  for (const Matrix matrix : {Matrix{300, 6, 1}, {40, 333, 3}, {2, 9001, 7}}) {
    CAPTURE(matrix.length);
    const Guarded<std::int16_t> a(matrix);
    const Guarded<double> b({matrix.rows, matrix.length, 0}, 0, 2);
    CHECK(difference(program, a.view, b.view) == "");
  }
}

TEST_CASE("a segment of several runs keeps its order and stays out of the gaps", "[sanitizer]") {
  const auto program = jit([](Array<std::uint32_t, 2> image) { return hash(image, axes(0, 1)); });
  for (const Matrix matrix : {Matrix{9, 1001, 1}, {9, 301, 2}, {2000, 6, 0}}) {
    CAPTURE(matrix.length);
    const Guarded<std::uint32_t> image(matrix, 2);
    CHECK(difference(program, image.view) == "");
  }
}

TEST_CASE("later phases write exactly the elements of a misaligned output", "[sanitizer]") {
  const auto program = jit([](Array<int, 2> rows) {
    return map(rows, [](auto row) {
      const auto shifted = row - max(row);
      return cast<std::int8_t>(shifted + reduce(shifted, add));
    });
  });
  for (const Matrix matrix : {Matrix{300, 7, 1}, {9, 702, 1}, {3, 5001, 1}, {2, 40'001, 1}}) {
    CAPTURE(matrix.length);
    const Guarded<int> rows(matrix);
    const Guarded<std::int8_t> result({matrix.rows, matrix.length, 5});
    // A large card shares out the longest rows, in a stage for each phase.
    if (gpu() == tiny_card() || matrix.rows > 2) REQUIRE(stage_of(program, rows.view).phases == 3);
    program.into(result.view)(rows.view);
    CHECK(numbers_of(result.view.handle()) == Reference(program, rows.view)[0]);
    CHECK(result.changed_only_inside());
  }
}

TEST_CASE("a costly map takes one element at a time, and keeps positions and outputs",
          "[sanitizer]") {
  const auto program = jit([](Array<std::uint32_t, 2> rows) {
    auto mixed = rows + 1U;
    for (int round = 0; round < 40; ++round)
      mixed = (mixed ^ mixed >> 7U) * 2654435761U % (rows + 1000U);
    return tuple(mixed, segmented_reduce(mixed, argmax));
  });
  for (const Matrix matrix : {Matrix{40, 301, 1}, {2, 9001, 3}}) {
    CAPTURE(matrix.length);
    const Guarded<std::uint32_t> rows(matrix, 2);
    CHECK_THAT(stage_of(program, rows.view).reason, mentions("1 x 1 elements"));
    CHECK(difference(program, rows.view) == "");
  }
}

TEST_CASE("a map whose last part is shorter than a vector writes exactly its output",
          "[sanitizer]") {
  const auto program = jit([](Array<float, 2> rows) { return rows * 2; });
  for (const std::int64_t length : {1025, 1026, 1031}) {
    const Guarded<float> rows({3, length, 1}, 3);
    const Guarded<float> result({3, length, 1}, 3);
    program.into(result.view)(rows.view);
    CHECK(numbers_of(result.view.handle()) == Reference(program, rows.view)[0]);
    CHECK(result.changed_only_inside());
  }
}

TEST_CASE("narrow columns are read flat, to the last element", "[sanitizer]") {
  const auto program = jit([](Array<float, 2> rows) { return tuple(sum(rows), argmax(rows)); });
  for (const std::int64_t width : {2, 3, 7, 129}) {
    for (const std::int64_t rows : {std::int64_t{9}, std::int64_t{10}, 20'003 / width}) {
      CAPTURE(width, rows);
      const Guarded<float> matrix({rows, width});
      CHECK_THAT(stage_of(program, matrix.view).reason, mentions("read flat"));
      CHECK(difference(program, matrix.view) == "");
    }
  }
}

TEST_CASE("columns keep their order through a tree of blocks", "[sanitizer]") {
  const auto program = jit([](Array<std::uint32_t, 2> rows) { return hash(rows, axes(0)); });
  const Guarded<std::uint32_t> matrix({600, 252}, 4);
  const auto fine = program.with({.grain = -2});
  // More than the 4 x 4 partial results that one block of 63 vectors by 4 rows folds.
  REQUIRE(stage_of(fine, matrix.view).kernels[0].blocks > 16);
  CHECK(difference(fine, matrix.view) == "");
  CHECK(difference(fine, matrix.view) == "");  // on the counters that the first call left
  CHECK(difference(program, Guarded<std::uint32_t>({40, 1000}, 4).view) == "");
}

TEST_CASE("columns run several phases", "[sanitizer]") {
  const auto program = jit([](Array<int, 2> rows) {
    return map(transpose(rows), [](auto column) { return column - max(column); });
  });
  for (const Matrix shape : {Matrix{301, 3}, {50, 72}}) {
    const Guarded<int> matrix(shape);
    const auto stage = stage_of(program, matrix.view);
    CHECK((stage.strategy == Strategy::columns && stage.phases == 2));
    CHECK(difference(program, matrix.view) == "");
  }
}

TEST_CASE("every exact operator finishes atomically, on narrow and wide members", "[sanitizer]") {
  const auto program =
      jit([](Array<std::int8_t, 2> rows) {
        return map(rows, [](auto row) {
          const auto odd = cast<std::int64_t>(row) * 2 - 7;
          return tuple(reduce(row, add), reduce(odd, multiply), min(row - 20), max(odd - 20),
                       min(cast<std::uint16_t>(row + 1)), reduce(row | 48, bit_and),
                       reduce(row, bit_or), reduce(odd, bit_xor), all(row >= 0), any(row > 9));
        });
      }).with({.finish = Finish::atomic});
  const Guarded<std::int8_t> rows({2, 30'000});
  REQUIRE(stage_of(program, rows.view).kernels[0].blocks > 2);
  CHECK(difference(program, rows.view) == "");
  CHECK(difference(program, rows.view) == "");  // on the cells that the first call left
}

TEST_CASE("a state too large for registers meets in order", "[sanitizer]") {
  // Affine maps that share a factor, so the members are coupled and order matters.
  constexpr int width = 72;
  const auto program = jit([](Array<std::uint32_t, 2> rows) {
    const auto mix = monoid(std::array<std::uint32_t, width>{1}, [](auto a, auto b) {
      auto both = a;
      both[0] = a[0] * b[0];
      for (int i = 1; i < width; ++i) both[i] = a[i] * b[0] + b[i];
      return both;
    });
    return map(rows, [&](auto row) {
      const auto states = map(row, [](auto x) {
        std::array<Scalar<std::uint32_t>, width> state{x * 2 + 1};
        for (int i = 1; i < width; ++i) state[i] = x + i;
        return state;
      });
      return stack(reduce(states, mix));
    });
  });
  const Guarded<std::uint32_t> rows({2, 2101, 1});
  const Reference expected(program, rows.view);
  for (const Strategy strategy :
       {Strategy::large_segment, Strategy::small_segment, Strategy::columns}) {
    CAPTURE(strategy);
    CHECK(expected.difference({}, program.with({.strategy = strategy, .grain = -2}), rows.view) ==
          "");
  }
}

TEST_CASE("short rows pass through shared memory without conflicts or extra sectors",
          "[sanitizer]") {
  const auto program = jit([](Array<int, 2> rows) {
                         return segmented_reduce(rows, add);
                       }).with({Strategy::many_segment});
  for (const std::int64_t length : {12, 16, 24, 32, 48, 64, 17, 33, 18}) {
    CAPTURE(length);
    const Guarded<int> rows({512, length});
    REQUIRE_THAT(stage_of(program, rows.view).reason, mentions("through shared memory"));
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
    const Guarded<int> rows(matrix);
    const auto weights = gpu().upload(whole_numbers<int>(matrix.length, -9, 9));
    REQUIRE(stage_of(program, rows.view, weights).strategy == Strategy::small_segment);
    const auto traffic =
        simulator::measure_traffic([&] { CHECK(difference(program, rows.view, weights) == ""); });
    if (gpu() == tiny_card()) CHECK(traffic.sectors_touched * 100 < traffic.sectors_needed * 105);
  }
}

}  // namespace
}  // namespace segfold::test
