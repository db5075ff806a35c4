// Errors at run time name the operation, the argument, and an index or a row.
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Ints = std::vector<int>;

/// What a call raises by the next synchronisation, up to the advice.
std::string error_of(const Device& device, const auto& program, const auto&... arguments) {
  try {
    program(arguments...);
    device.synchronize();
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.substr(0, message.find(", so that call"));
  }
  return "";
}

/// Zeros, but for one place.
template <class T>
auto planted(const Device& device, int position, T value) {
  std::vector<T> values(3000);
  values[position] = value;
  return device.upload(values);
}

TEST_CASE("a bad index is named, with the array that it misses") {
  ON_EACH(devices());
  const auto twice = jit([](Array<int, 1> xs, Array<std::int64_t, 1> at, Array<int, 1> inner) {
    return sum(xs[inner[at]]);
  });
  const auto xs = device.upload({1, 2, 3});
  const auto inner = device.upload({0, -4});
  for (const int position : {0, 1029, 2999}) {
    CHECK(error_of(device, twice, xs, planted(device, position, INT64_MIN), inner) ==
          "gather: the index -9223372036854775808 is out of range (see argument 3)");
    CHECK(error_of(device, twice, xs, planted<std::int64_t>(device, position, 1), inner) ==
          "gather: the index -4 is out of range (see argument 1)");
  }
  CHECK(error_of(device, twice, xs, planted<std::int64_t>(device, 0, 0), inner) == "");
}

TEST_CASE("an index that select drops is not blamed") {
  ON_EACH(devices());
  const auto guarded = jit([](Array<int, 1> at, Array<int, 1> xs) {
    return map(at, [&](auto i) { return select(i < 0, 0, xs[i]); });
  });
  Ints at(3000, -1);
  at[1500] = 7;
  CHECK(error_of(device, guarded, device.upload(at), device.upload({1, 2})) ==
        "gather: the index 7 is out of range (see argument 2)");
}

TEST_CASE("a bad key or place is named") {
  ON_EACH(devices());
  const auto totals = jit([](Array<int, 1> xs, Array<int, 1> keys, Scalar<int> bins) {
    return reduce_by_index(keys, xs, bins, add);
  });
  const auto keys = planted(device, 2077, -3);
  CHECK(error_of(device, totals, keys, keys, 5) ==
        "reduce_by_index: the key -3 is out of range (see argument 2)");
  const auto mark = jit([](Array<int, 1> xs, Array<int, 1> at) { return scatter(xs, at, 1); });
  CHECK(error_of(device, mark, device.upload({0, 0}), planted(device, 9, 2)) ==
        "scatter: the index 2 is out of range (see argument 2)");
}

TEST_CASE("a bad ragged row is named") {
  ON_EACH(devices());
  const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7});
  const auto rows = device.segments(device.upload({0, 2, 4, 5, 7}));
  const auto pairs = jit([](Array<int, 1> values, Segments runs) {
    return map(split(values, runs), [](auto row) { return sum(slice(row, 2, length(row))); });
  });
  CHECK(error_of(device, pairs, xs, rows) ==
        "slice: the beginning or end is out of range in row 2 (see argument 2)");

  const auto dots = jit([](Segments a, Segments b, Array<int, 1> values) {
    return map(iota(length(a)),
               [&](auto i) { return sum(split(values, a)[i] * split(values, b)[i]); });
  });
  CHECK(error_of(device, dots, rows, device.segments(device.upload({0, 2, 4, 5, 6})), xs) ==
        "multiply: the length disagrees with another in row 3 (see argument 1)");
}

TEST_CASE("a negative length is named") {
  ON_EACH(devices());
  const auto triangles = jit([](Scalar<int> scale, Array<int, 1> counts) {
    return map(counts, [&](auto count) { return sum(iota(count * scale)); });
  });
  CHECK(error_of(device, triangles, 2, device.upload({1, 0, -3, 4})) ==
        "iota: the length -6 is out of range (see argument 2)");
}

TEST_CASE("faults in scans, computed Segments and outputs are named") {
  ON_EACH(devices());
  const auto xs = device.upload({1, 2, 3});
  const auto running = jit([](Array<int, 1> at, Array<int, 1> x) { return scan(x[at], add); });
  CHECK(error_of(device, running, planted(device, 1203, 3), xs) ==
        "gather: the index 3 is out of range (see argument 2)");

  const auto sums = jit([](Array<int, 1> x, Array<int, 1> lengths) {
    return sum(x, segments_from_lengths(lengths));
  });
  CHECK(error_of(device, sums, xs, device.upload({1, -2, 1})) ==
        "segments_from_lengths: the length -2 is out of range (see argument 2)");
  CHECK(error_of(device, sums, xs, device.upload({1, 2, 1})) ==
        "segmented_reduce: the length 4 is out of range (see argument 2)");

  const auto positives = jit([](Array<int, 1> x) { return x[x > 0]; });
  CHECK(error_of(device, positives.into(device.empty<int>(2)), xs) ==
        "into: the result's index 2 is out of range (see output 1)");
}

}  // namespace
}  // namespace segfold::test
