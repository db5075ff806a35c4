// The ragged kernels against the interpreter.
#include <limits>

#include "src/simulator/simulator.hpp"
#include "tests/cuda_ragged/common.hpp"

namespace segfold::test {
namespace {

constexpr int usual_size = 6000;

const auto& float_sum() {
  static const auto program = jit([](Segments rows, Array<float, 1> x) { return sum(x, rows); });
  return program;
}

const auto& ordered_fold() {
  static const auto program = jit([](Segments rows, Array<unsigned, 1> x) {
    return get<0>(segmented_reduce(digits(x), rows, in_order()));
  });
  return program;
}

const auto& ordered_row_fold() {
  static const auto program = jit([](Segments rows, Array<unsigned, 2> x) {
    return get<0>(segmented_reduce(digits(x), rows, in_order()));
  });
  return program;
}

/// The map uses a segment's result, its length and its index, and so does every output.
const auto& centred() {
  static const auto program = jit([](Segments rows, Array<int, 1> x) {
    return concat(map(split(x, rows), [](auto row) {
      const auto above = row - min(row);
      return above + reduce(above * cast<int>(iota(length(row))), add);
    }));
  });
  return program;
}

/// Calls `f(segments, count)` for each distribution. The elements start at 3 and stop 2 early.
template <class Offset = int>
void for_each_distribution(int size, auto f) {
  for (const Distribution& distribution : distributions(size)) {
    CAPTURE(distribution.name);
    f(gpu().segments(gpu().upload(distribution.offsets<Offset>(3))), distribution.total() + 5);
  }
}

template <class T>
auto whole(int count, int low, int high, auto... extents) {
  return gpu().upload(whole_numbers<T>(count, low, high), extents...);
}

TEST_CASE("Ragged reductions agree with the interpreter on every distribution") {
  const auto positions = jit([](Segments rows, Array<float, 1> x) { return argmax(x, rows); });
  const auto best_run =
      jit([](Segments rows, Array<int, 1> x) { return maximum_segment_sum(x, rows); });
  for_each_distribution(usual_size, [&](const Segments& rows, int count) {
    const auto floats = whole<float>(count, -300, 300);
    CHECK(difference(float_sum(), rows, floats) == "");
    CHECK(difference(positions, rows, floats) == "");
    CHECK(difference(best_run, rows, whole<int>(count, -9, 9)) == "");
    for (const int grain : {-2, 0}) {
      CHECK(difference(ordered_fold().with({.grain = grain}), rows,
                       whole<unsigned>(count, 0, 30)) == "");
    }
  });
}

TEST_CASE("Ragged maps use values of their segment, and write elements") {
  for_each_distribution(usual_size / 2, [&](const Segments& rows, int count) {
    CHECK(difference(centred(), rows, whole<int>(count, -99, 99)) == "");
  });
}

TEST_CASE("Ragged reductions take gathers, initial values, chunk folds and 64-bit offsets") {
  const auto program = jit([](Segments rows, Array<std::uint8_t, 1> columns, Array<double, 1> x,
                              Array<double, 1> initial) {
    const auto gathered = map(columns, [&](auto column) { return x[column]; });
    return tuple(segmented_reduce(gathered, rows, add, initial), variance(gathered, rows));
  });
  const auto x = whole<double>(100, 1, 50);
  for_each_distribution<std::int64_t>(usual_size / 2, [&](const Segments& rows, int count) {
    const auto initial = whole<double>(static_cast<int>(rows.count()), 0, 9);
    CHECK(difference_within({1e-12, 1e-12}, program, rows, whole<std::uint8_t>(count, 0, 99), x,
                            initial) == "");
  });

  // An index out of range counts only inside a segment.
  const Segments rows = gpu().segments(gpu().upload<std::int64_t>({1, 3}));
  const auto initial = gpu().upload({0.0});
  CHECK(difference_within({1e-12}, program, rows, gpu().upload<std::uint8_t>({200, 1, 2, 200}), x,
                          initial) == "");
  program(rows, gpu().upload<std::uint8_t>({0, 1, 100, 0}), x, initial);
  CHECK_THROWS_WITH(gpu().synchronize(), mentions("index"));
}

TEST_CASE("Ragged rows of any width keep their order") {
  for (const int width : {3, 48}) {
    CAPTURE(width);
    for_each_distribution(width == 3 ? 3000 : 200, [&](const Segments& rows, int count) {
      const auto x = whole<unsigned>(count * width, 0, 30, count, width);
      CHECK(last_kernel(ordered_row_fold().explain(rows, x)) == "ragged_rows");
      CHECK(difference(ordered_row_fold(), rows, x) == "");
    });
  }
  const Segments rows = gpu().segments(gpu().upload({0, 70, 70, 75}));
  CHECK(difference(ordered_row_fold(), rows, whole<unsigned>(75 * 301, 0, 30, 75, 301)) == "");
}

TEST_CASE("Ragged rows find positions, and use values of their segment") {
  const auto program = jit([](Segments rows, Array<float, 2> x) {
    return tuple(argmin(x, rows), concat(map(split(x, rows), [](auto group) {
                   const auto largest = reduce(group, maximum);
                   return map(group, [&](auto row) { return row - largest; });
                 })));
  });
  for_each_distribution(600, [&](const Segments& rows, int count) {
    CHECK(difference(program, rows, whole<float>(count * 4, -99, 99, count, 4)) == "");
  });
}

TEST_CASE("Columns that are contiguous get a warp each") {
  const auto program =
      jit([](Segments rows, Array<float, 2> x) { return sum(transpose(x), rows); });
  const Segments rows = gpu().segments(gpu().upload({1, 5, 5, 4500, 5001}));
  const auto x = whole<float>(3 * 5001, -9, 9, 3, 5001);
  CHECK(last_kernel(program.explain(rows, x)) == "ragged");
  CHECK(difference(program, rows, x) == "");
}

/// Folds by segment and by key, with a coupled state of `Members` 64-bit words.
template <std::size_t Members>
auto large_state_folds() {
  using State = std::array<Scalar<std::uint64_t>, Members>;
  return jit([](Segments rows, Array<int, 1> keys, Array<std::uint64_t, 1> x) {
    std::array<std::uint64_t, Members> identity{};
    identity.back() = 1;
    const auto wide = monoid(identity, [](State left, State right) {
      for (std::size_t i = 0; i + 1 < Members; ++i) right[i] += left[i] * right.back();
      right.back() *= left.back();
      return right;
    });
    std::array<Array<std::uint64_t, 1>, Members> states;
    for (std::size_t i = 0; i < Members; ++i) states[i] = (x + 2 * i) | 1;
    const auto total = [](const auto& all) {
      return std::accumulate(all.begin() + 1, all.end(), all[0]);
    };
    return tuple(total(segmented_reduce(states, rows, wide)),
                 total(reduce_by_index(keys, states, 3, wide)));
  });
}

TEST_CASE("A state too large for shared memory takes the thread's own walk") {
  const auto program = large_state_folds<40>();
  const Segments rows = gpu().segments(gpu().upload({0, 3, 3, 250, 300}));
  const auto keys = whole<int>(300, 0, 2);
  const auto x = whole<std::uint64_t>(300, 0, 1000);
  CHECK(last_kernel(program.explain(rows, keys, x)) == "ragged_rows");
  CHECK(difference(program, rows, keys, x) == "");
}

TEST_CASE("Carries pass in order through a tree of three levels") {
  const Device card = gpu() == tiny_card() ? Device::simulator() : gpu();
  const Segments rows = card.segments(card.upload({0, 5, 700, 19000, 19000, 19003, 20000}));
  const auto program = ordered_row_fold().with({.grain = -2});
  for (const int width : {3, 8}) {
    CAPTURE(width);
    const auto x = card.upload(whole_numbers<unsigned>(20000 * width, 0, 30), 20000, width);
    CHECK_THAT(program.explain(rows, x).stages[0].reason, mentions("1251 parts"));
    CHECK(difference(program, rows, x) == "");
  }

  const Segments long_rows = card.segments(card.upload({0, 5, 30000, 39000, 40000}));
  const auto values = card.upload(whole_numbers<unsigned>(40000, 0, 30));
  CHECK(difference(ordered_fold().with({.grain = -2}), long_rows, values) == "");
}

TEST_CASE("Ragged float sums are accurate, and the same under every schedule") {
  const Device card = gpu();
  const Segments rows = card.segments(card.upload({0, 7, 60000, 61000}));
  const auto x = card.upload(real_numbers<float>(61000, 0.09, 0.11));
  CHECK(difference_within({.relative = 1e-6}, float_sum(), rows, x) == "");
  const std::vector<float> first = float_sum()(rows, x).to_vector();
  for (const int seed : {1, 2, 3}) {
    simulator::seed_schedule(seed);
    CHECK(float_sum()(rows, x).to_vector() == first);
  }
}

TEST_CASE("A ragged view may start anywhere, and nothing around it is read") {
  const Device card = gpu();
  const Distribution lengths{"", {700, 0, 3, 1400, 9}};
  const Segments rows = card.segments(card.upload(lengths.offsets()));
  for (int skipped = 1; skipped < 4; ++skipped) {
    const auto buffer = card.upload(whole_numbers<float>(lengths.total() + 8, -9, 9));
    const auto view = card.view(buffer.data() + skipped, lengths.total());
    const Reference expected(float_sum(), rows, view);
    forbid(buffer.data(), skipped);
    forbid(view.data() + lengths.total(), 8 - skipped);
    CHECK(expected.difference({}, float_sum(), rows, view) == "");
  }
}

TEST_CASE("Unchecked offsets work if they are valid, and stay in bounds if they are not") {
  const Device card = gpu();
  const Distribution valid = distributions(usual_size)[4];
  const int count = valid.total() + 5;
  const auto ints = card.upload(whole_numbers<int>(count, -9, 9));
  const auto digit_values = card.upload(whole_numbers<unsigned>(count, 0, 30));
  const auto rows_of_three = card.upload(whole_numbers<unsigned>(count * 3, 0, 30), count, 3);

  const auto offsets = card.upload(valid.offsets(3));
  const Segments rows = card.segments_unchecked(offsets, count);
  CHECK(difference(ordered_fold(), rows, digit_values) == "");
  CHECK(difference(ordered_row_fold(), rows, rows_of_three) == "");
  CHECK_THROWS_WITH(centred()(rows, ints).to_vector(), mentions("concat"));
  const auto whole = card.upload(valid.offsets());
  CHECK(centred()(card.segments_unchecked(whole, valid.total()), ints).to_vector() ==
        centred()(card.segments(whole), ints).to_vector());

  // The simulator fails a kernel that leaves its memory, races or reads what nobody wrote.
  for (int seed = 0; seed < 6; ++seed) {
    std::vector<int> garbage =
        whole_numbers<int>(3 + 300 * seed, -count / 4, count + count / 4, seed);
    if (seed % 2 == 0) std::ranges::sort(garbage.begin() + garbage.size() / 2, garbage.end());
    garbage.front() = seed == 1 ? count / 2 : std::numeric_limits<int>::min();
    garbage.back() = seed == 1 ? 7 : std::numeric_limits<int>::max();
    const auto bad_offsets = card.upload(garbage);
    const Segments bad = card.segments_unchecked(bad_offsets, count);
    ordered_fold()(bad, digit_values);
    ordered_row_fold()(bad, rows_of_three);
    CHECK_NOTHROW(card.synchronize());
    if (seed == 0) continue;  // its three offsets rise
    const auto unspecified = centred()(bad, ints);
    CHECK_THROWS_WITH(card.synchronize(), mentions("concat"));
    CHECK_NOTHROW(jit([](Array<int, 1> xs) { return sum(xs); })(unspecified).item());
  }
}

TEST_CASE("A ragged sum is one launch, waits for nothing, and reads each sector about once") {
  const Device card = tiny_card();
  for (const Distribution& distribution : distributions(1 << 16)) {
    if (distribution.total() < 1 << 15) continue;
    CAPTURE(distribution.name);
    const Segments rows = card.segments(card.upload(distribution.offsets()));
    const auto x = card.upload(std::vector<float>(distribution.total(), 1));
    const auto sums = float_sum()(rows, x);
    card.synchronize();
    const simulator::Traffic traffic = simulator::measure_traffic([&] {
      const simulator::Activity before = simulator::activity();
      float_sum().into(sums)(rows, x);
      CHECK(simulator::activity().waits == before.waits);
      CHECK(simulator::activity().launches == before.launches + 1);
      card.synchronize();
    });
    CHECK(double(traffic.sectors_touched) * 32 < 1.15 * double(traffic.bytes_needed));
    CHECK(traffic.bank_conflicts * 3 < traffic.shared_passes);
  }
}

TEST_CASE("Ragged rows leave their carries in whole sectors") {
  const Device card = tiny_card();
  constexpr int width = 48;
  const auto program =
      jit([](Segments rows, Array<float, 2> x) { return segmented_reduce(x, rows, add); });
  for (const Distribution& distribution : distributions(1 << 12)) {
    if (distribution.total() < 1 << 11) continue;
    CAPTURE(distribution.name);
    const Segments rows = card.segments(card.upload(distribution.offsets()));
    const auto x = card.upload(whole_numbers<float>(distribution.total() * width, 0, 9),
                               distribution.total(), width);
    card.synchronize();
    const simulator::Traffic traffic =
        simulator::measure_traffic([&] { CHECK(difference(program, rows, x) == ""); });
    CHECK(traffic.sectors_touched * 100 < traffic.sectors_needed * 105);
  }
}

}  // namespace
}  // namespace segfold::test
