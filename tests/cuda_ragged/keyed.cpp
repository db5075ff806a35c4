// Each keyed path against the interpreter.
#include "src/simulator/simulator.hpp"
#include "tests/cuda_ragged/common.hpp"

namespace segfold::test {
namespace {

constexpr int key_count = 9001;

struct Keys {
  std::string name;
  std::vector<int> values;
};

std::vector<Keys> key_sets(int bins, int count) {
  std::vector<int> sorted = whole_numbers<int>(count, 0, bins - 1, 7);
  std::ranges::sort(sorted);
  std::vector<int> two = whole_numbers<int>(count, 0, 1, 8);
  for (int& key : two) key *= bins - 1;
  return {{"uniform", whole_numbers<int>(count, 0, bins - 1, 9)},
          {"sorted", sorted},
          {"all equal", std::vector<int>(count, bins / 2)},
          {"first and last", two},
          {"few", {bins - 1, 0, bins - 1}},
          {"none", {}}};
}

/// A program of keys, values with `Rank` axes, and a number of bins.
template <class T, int Rank = 1>
auto keyed(auto reduce_them) {
  return jit([=](Array<int, 1> keys, Array<T, Rank> values, Scalar<std::int64_t> bins) {
    return reduce_them(keys, values, bins);
  });
}

template <class T, int Rank = 1>
auto keyed_with(auto... operation) {
  return keyed<T, Rank>([=](auto keys, auto values, auto bins) {
    return reduce_by_index(keys, values, bins, operation...);
  });
}

template <int Rank>
auto keyed_in_order() {
  return keyed<unsigned, Rank>([](auto keys, auto values, auto bins) {
    return get<0>(reduce_by_index(keys, digits(values), bins, in_order()));
  });
}

/// Checks that a program of `keyed` takes this kernel, and gives the right answers.
template <class T>
void check_path(const std::string& kernel, const auto& program, std::int64_t bins, int count,
                auto... width) {
  for (const Keys& set : key_sets(static_cast<int>(bins), count)) {
    CAPTURE(kernel, bins, set.name, (1 * ... * width));
    const auto size = std::ssize(set.values);
    const auto keys = gpu().upload(set.values);
    const auto values = gpu().upload(
        whole_numbers<T>((size * ... * width), std::is_signed_v<T> ? -30 : 0, 30), size, width...);
    if (size > 0) CHECK(last_kernel(program.explain(keys, values, bins)) == kernel);
    CHECK(difference(program, keys, values, bins) == "");
  }
}

TEST_CASE("Exact operators use atomics, in shared memory or behind it") {
  const auto mixed = keyed<std::int8_t>([](auto keys, auto values, auto bins) {
    return tuple(reduce_by_index(keys, values, bins, minimum),
                 reduce_by_index(keys, values, bins, sum), reduce_by_index(keys, 1, bins, add));
  });
  for (const int bins : {3, 256, 3001, 1 << 15})
    check_path<std::int8_t>("keyed_atomic", mixed, bins, key_count);
  check_path<int>("keyed_atomic", keyed_with<int, 2>(maximum), 7, 700, 34);
  check_path<int>("keyed_atomic", keyed_with<int, 2>(maximum), 300, 40, 301);
}

TEST_CASE("Float sums use atomics only where any order will do") {
  check_path<float>("keyed_atomic", keyed_with<float>(add, any_order), 1 << 14, key_count);
  check_path<float>("keyed_private", keyed_with<float>(add), 256, 3 * key_count);
  check_path<float>("sorted_runs", keyed_with<float>(add), 1 << 14, key_count);
}

TEST_CASE("Keyed reductions keep operand order") {
  check_path<unsigned>("keyed_private", keyed_in_order<1>(), 200, 2 * key_count);
  check_path<unsigned>("sorted_runs", keyed_in_order<1>(), 5000, key_count);
  check_path<unsigned>("keyed_private", keyed_in_order<2>(), 5, 900, 34);
  check_path<unsigned>("keyed_private", keyed_in_order<2>(), 200, 900, 3);
  check_path<unsigned>("sorted_rows", keyed_in_order<2>(), 200, 900, 9);
}

TEST_CASE("Keyed argmax counts positions among all elements") {
  const auto program = keyed_with<float>(argmax);
  check_path<float>("keyed_private", program, 100, key_count);
  check_path<float>("sorted_runs", program, 5000, key_count);
}

TEST_CASE("The finish and the grain can be forced") {
  const auto products = keyed_with<unsigned>(multiply);
  check_path<unsigned>("keyed_private", products.with({.grain = -2}), 256, 2000);
  check_path<unsigned>("keyed_atomic", products.with({.finish = Finish::atomic, .grain = 2}), 256,
                       2000);
  const auto keys = gpu().upload({1, 0});
  const auto tree = keyed_with<int>(add).with({.finish = Finish::tree});
  CHECK(last_kernel(tree.explain(keys, keys, std::int64_t{2})) == "keyed_private");
  const auto floats = keyed_with<float>(add).with({.finish = Finish::atomic});
  CHECK_THROWS_WITH(floats(keys, gpu().upload({1.0F, 2.0F}), std::int64_t{2}), mentions("exact"));
}

TEST_CASE("Keys may differ from column to column") {
  const auto per_row =
      jit([](Array<int, 2> keys, Array<unsigned, 2> values, Scalar<std::int64_t> bins) {
        return map(keys, values, [&](auto row_keys, auto row) {
          return get<0>(reduce_by_index(row_keys, digits(row), bins, in_order()));
        });
      });
  const auto per_column =
      jit([](Array<int, 2> keys, Array<float, 2> values, Scalar<std::int64_t> bins) {
        return map(transpose(keys), transpose(values), [&](auto column_keys, auto column) {
          return reduce_by_index(column_keys, column, bins, argmin);
        });
      });
  for (const std::int64_t bins : {9, 3000}) {
    CAPTURE(bins);
    const std::vector<int> keys = whole_numbers<int>(5000, 0, static_cast<int>(bins) - 1);
    CHECK(difference(per_row, gpu().upload(keys, 5, 1000),
                     gpu().upload(whole_numbers<unsigned>(5000, 0, 30), 5, 1000), bins) == "");
    CHECK(difference(per_column, gpu().upload(keys, 1000, 5),
                     gpu().upload(whole_numbers<float>(5000, 0, 99), 1000, 5), bins) == "");
  }
}

TEST_CASE("Keyed float sums have the same bits under every schedule") {
  const auto program = keyed_with<float>(add);
  const auto values = gpu().upload(real_numbers<float>(20000, 0, 1));
  for (const std::int64_t bins : {256, 1 << 14}) {
    const auto keys = gpu().upload(whole_numbers<int>(20000, 0, 9));
    CHECK(difference_within({.relative = 1e-6}, program, keys, values, bins) == "");
    const std::vector<float> first = program(keys, values, bins).to_vector();
    simulator::seed_schedule(bins);
    CHECK(program(keys, values, bins).to_vector() == first);
  }
}

TEST_CASE("A key out of range is an error on every path, and the next call is right") {
  const auto values = gpu().upload({1.0F, 2.0F, 4.0F});
  for (const auto& program : {keyed_with<float>(add), keyed_with<float>(add, any_order)}) {
    for (const std::int64_t bins : {256, 1 << 14}) {
      for (const int bad : {-1, static_cast<int>(bins)}) {
        program(gpu().upload({0, bad, 1}), values, bins);
        CHECK_THROWS_WITH(gpu().synchronize(), mentions("key"));
      }
      CHECK(difference(program, gpu().upload({0, 5, 0}), values, bins) == "");
    }
  }
}

TEST_CASE("Keys of three digits are sorted, and millions of bins are finished") {
  const std::int64_t bins = runs_long() ? 1 << 22 : (1 << 16) + 1;
  const auto keys = gpu().upload(whole_numbers<int>(key_count, 0, static_cast<int>(bins) - 1));
  const auto values = gpu().upload(whole_numbers<float>(key_count, -9, 9));
  CHECK(difference(keyed_with<float>(add), keys, values, bins) == "");
  CHECK(difference(keyed_with<float>(add, any_order), keys, values, bins) == "");
}

}  // namespace
}  // namespace segfold::test
