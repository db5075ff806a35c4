// Reductions inside two maps, which the CPU tiles in registers.
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

template <class A, class B>
auto over_pairs(auto of_pair) {
  return jit([=](Array<A, 2> rows, Array<B, 2> columns) {
    return map(rows, [&](auto row) {
      return map(columns, [&](auto column) { return of_pair(row, column); });
    });
  });
}

struct Product {
  int rows;
  int length;
  int columns;
};

/// With idle rows and lanes, several strips, bands and chunks, and a length that tasks share.
const std::vector<Product> products = {{9, 70, 61}, {139, 65, 125}, {8, 300, 64}, {11, 4500, 57}};

template <class A, class B>
void check_products(const Device& device, const auto& untuned, bool is_transposed,
                    std::size_t count = products.size()) {
  const auto program = untuned.with(many_tasks(device));
  for (const auto& [rows, length, columns] :
       std::span(products).first(device.is_cpu() ? count : 1)) {
    CAPTURE(rows, length, columns, is_transposed);
    const Guarded left(device, whole_numbers<A>(rows * length, -9, 9));
    const Guarded right(device, whole_numbers<B>(columns * length, -9, 9, 2));
    const auto a = left.view(rows, length);
    const auto b = is_transposed ? right.view(columns, length).with_strides(1, columns)
                                 : right.view(columns, length);
    if (device.is_cpu()) CHECK(last_kernel(first_stage(program, a, b)) == "tiled");
    CHECK(difference(program, a, b) == "");
  }
}

TEST_CASE("a matrix product reads its columns whichever way they lie") {
  ON_EACH(devices_and_cpus_up_to({32}));
  const auto product = over_pairs<float, float>([](auto a, auto b) { return sum(a * b); });
  check_products<float, float>(device, product, true);
  check_products<float, float>(device, product, false, 1);
}

TEST_CASE("tiles keep order and positions, and see their row and column") {
  ON_EACH(devices());
  check_products<std::int8_t, int>(
      device, over_pairs<std::int8_t, int>([](auto a, auto b) {
        const auto terms = (cast<int>(a) - b) * (b[0] + cast<int>(a[1]));
        return tuple(get<0>(reduce(hash_terms(terms), digits)), argmax(terms));
      }),
      false, runs_long() ? products.size() : 2);
}

TEST_CASE("a tiled map may use the number of its row and column") {
  ON_EACH(devices());
  const auto program = jit([](Array<int, 2> rows, Array<int, 2> columns) {
    return map(iota(length(rows)), [&](auto i) {
      return map(iota(length(columns)), [&](auto j) {
        return max(map(iota(length(rows, 1)), rows[i], columns[j],
                       [&](auto k, auto a, auto b) { return a * b + cast<int>((j + k) ^ i); }));
      });
    });
  });
  check_products<int, int>(device, program, true, 2);
}

TEST_CASE("the distances to long centres are a stage of their own") {
  ON_EACH(devices());
  const auto nearest = jit([](Array<float, 2> points, Array<float, 2> centres) {
    return map(points, [&](auto point) {
      return argmin(
          map(centres, [&](auto centre) { return sum((point - centre) * (point - centre)); }));
    });
  });
  const auto points = device.upload(whole_numbers<float>(30 * 100, -9, 9), 30, 100);
  const auto centres = device.upload(whole_numbers<float>(20 * 100, -9, 9, 2), 20, 100);
  CHECK(first_stage(nearest, points, centres).loops.empty());
  CHECK(difference(nearest, points, centres) == "");
}

}  // namespace
}  // namespace segfold::test
