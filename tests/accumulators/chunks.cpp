// What an accumulator gives, on every device. tests/property has random programs.
#include <cmath>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Floats = std::vector<float>;
using Longs = std::vector<std::int64_t>;

const auto by_key = jit([](Array<int, 1> keys, Array<float, 1> xs) {
  return tuple(reduce_by_index(keys, xs, 2, variance), argmax(xs), length(xs));
});

TEST_CASE("positions and lengths count across chunks, in the order of add and merge") {
  ON_EACH(devices());
  const auto chunk = [&](const Floats& xs) {
    auto one = by_key.accumulator({0, 1});
    one.add(device.upload(std::vector<int>(xs.size())), device.upload(xs));
    return one;
  };
  auto total = chunk({11, 12});
  const auto early = total;
  total.merge(chunk({}));
  total.merge(by_key.accumulator({0, 1}));
  total.add(device.upload({1}), device.upload({31.F}));
  const auto [variances, largest, count] = total.result();
  CHECK(variances.to_vector() == Floats{0.25, 0});
  CHECK(largest.item() == 2);
  CHECK(count.item() == 3);

  total.merge(total);
  auto reversed = chunk({});
  reversed.merge(chunk({5}));
  reversed.merge(total);
  CHECK(std::get<1>(total.result()).item() == 2);
  CHECK(std::get<1>(reversed.result()).item() == 3);
  CHECK(std::get<2>(reversed.result()).item() == 7);
  // Neither the copy nor the results have moved on.
  CHECK(std::get<2>(early.result()).item() == 2);
  CHECK(count.item() == 3);
}

TEST_CASE("the state is wide") {
  ON_EACH(devices());
  auto spread = by_key.accumulator({0, 1});
  // No float holds the mean of a chunk.
  for (const Floats& xs : {Floats{1e7, 1e7 + 1, 1e7}, {1e7 + 1, 1e7, 1e7 + 1}})
    spread.add(device.upload({0, 0, 0}), device.upload(xs));
  CHECK(std::abs(std::get<0>(spread.result()).to_vector()[0] - 0.25) < 1e-5);

  auto sums = jit([](Array<float, 1> xs) {
                return tuple(sum(xs), sum(cast<double>(xs) * cast<double>(xs)));
              }).accumulator({0});
  sums.add(device.upload({0x1p27F}));
  for (int chunk = 0; chunk < 64; ++chunk) sums.add(device.upload({1.F}));
  const auto [narrow, wide] = sums.result();
  CHECK(narrow.item() == 0x1p27 + 64);
  CHECK(wide.item() == 0x1p54 + 64);
}

TEST_CASE("ordered monoids, ragged rows and other arguments, with an initial value once") {
  ON_EACH(devices());
  const auto program = jit([](Segments rows, Array<int, 1> xs, Array<int, 1> offsets,
                              Scalar<int> first, Scalar<int> copies) {
    const auto row_sums = segmented_reduce(xs, rows, add);
    const auto number = get<0>(reduce(tuple(row_sums, 10), digits, tuple(first, 1)));
    return tuple(offsets + number, broadcast(argmin(row_sums[row_sums > 1]), copies));
  });
  auto total = program.accumulator({1, 0});
  const auto add_rows = [&](const std::vector<int>& offsets, const std::vector<int>& xs) {
    total.add(device.segments(device.upload(offsets)), device.upload(xs),
              device.upload({0, 1000000}), 9, 2);
  };
  add_rows({0, 2, 2, 3}, {3, 4, 1});
  add_rows({0}, {});
  add_rows({1, 2, 4}, {99, 5, 1, 1});
  const auto [numbers, least] = total.result();
  CHECK(numbers.to_vector() == std::vector{970152, 1970152});
  CHECK(least.to_vector() == Longs{2, 2});
}

TEST_CASE("groups come and grow from chunk to chunk") {
  ON_EACH(devices());
  auto total =
      jit([](Array<std::int64_t, 1> keys, Array<int, 1> xs) {
        const auto [ids, groups] = group_by(keys, xs);
        const auto number = [](auto row) { return get<0>(reduce(tuple(row, 10), digits)); };
        return tuple(ids, map(groups, number), map(groups, mean), argmax(xs));
      }).accumulator({0, 1});
  total.add(device.upload(Longs{900, -5, 900}), device.upload({1, 2, 3}));
  auto later = total;
  total.add(device.upload(Longs{}), device.upload(std::vector<int>{}));
  total.add(device.upload(Longs{7}), device.upload({9}));
  later.load(total.save());
  total.merge(later);
  const auto [ids, numbers, means, largest] = total.result();
  CHECK(ids.to_vector() == Longs{-5, 7, 900});
  CHECK(numbers.to_vector() == std::vector{22, 99, 1313});
  CHECK(means.to_vector() == std::vector<double>{2, 9, 2});
  CHECK(largest.item() == 3);
}

TEST_CASE("the top k keeps ties in order across chunks, with the rows that go with it") {
  ON_EACH(devices());
  auto total = jit([](Array<float, 1> scores, Array<int, 2> rows, Scalar<int> k) {
                 const auto [best, places] = top_k(scores, k);
                 return tuple(best, places, rows[places]);
               }).accumulator({0, 1});
  const auto add_chunk = [&](const Floats& scores, const std::vector<int>& rows) {
    total.add(device.upload(scores), device.upload(rows, std::ssize(rows) / 2, 2), 3);
  };
  add_chunk({}, {});
  add_chunk({-INFINITY}, {1, 2});
  add_chunk({5}, {3, 4});
  CHECK(std::get<1>(total.result()).to_vector() == Longs{1, 0});
  add_chunk({-INFINITY, 5}, {5, 6, 7, 8});
  const auto [best, places, rows] = total.result();
  CHECK(best.to_vector() == Floats{5, 5, -INFINITY});
  CHECK(places.to_vector() == Longs{1, 3, 0});
  CHECK(rows.to_vector() == std::vector{3, 4, 7, 8, 1, 2});
  total.merge(total);
  CHECK(std::get<1>(total.result()).to_vector() == Longs{1, 3, 5});
  CHECK_THROWS_WITH(add_chunk({1, 2}, {1, 2}), mentions("top_k") && mentions("disagree"));
}

TEST_CASE("an add that fails changes nothing") {
  ON_EACH(devices());
  auto total = by_key.accumulator({0, 1});
  const auto good = [&](float x) { total.add(device.upload({1}), device.upload({x})); };
  const auto bad_keys = device.upload({0, 7});
  const auto bad_xs = device.upload({100.F, 100.F});
  const auto keys = device.upload({1});
  const auto xs = device.upload({3.F});
  good(1);
  CHECK_THROWS_WITH(total.add(keys, bad_xs), mentions("disagree"));
  // On a GPU the error is still pending during the good add that follows.
  bool is_added = false;
  const auto bad_then_good = [&] {
    total.add(bad_keys, bad_xs);
    total.add(keys, xs);
    is_added = true;
    device.synchronize();
  };
  CHECK_THROWS_WITH(bad_then_good(), mentions("7") && mentions("out of range"));
  CHECK(is_added == !device.is_cpu());
  if (!is_added) good(3);
  const auto [variances, largest, count] = total.result();
  CHECK(std::isnan(variances.to_vector()[0]));
  CHECK(variances.to_vector()[1] == 1);
  CHECK(largest.item() == 1);
  CHECK(count.item() == 2);
}

TEST_CASE("the state follows the chunks from device to device") {
  auto total = by_key.accumulator({0, 1});
  float x = 0;
  for (const Device& device : devices()) {
    auto other = by_key.accumulator({0, 1});
    other.add(Device::cpu().upload({0}), Device::cpu().upload({++x}));
    total.add(device.upload({0}), device.upload({++x}));
    total.merge(other);
    CHECK(std::get<0>(total.result()).device() == device);
  }
  CHECK(std::get<1>(total.result()).item() == std::int64_t(x) - 2);
}

TEST_CASE("what is not chunked must not change") {
  const Device cpu = Device::cpu();
  const auto program = jit([](Array<int, 2> xs, Scalar<int> scale) { return sum(xs * scale); });
  auto total = program.accumulator({0});
  CHECK_THROWS_WITH(total.result(), mentions("nothing has been added"));
  total.add(cpu.upload(std::vector{1, 2}, 1, 2), 3);
  CHECK_THROWS_WITH(total.add(cpu.upload(std::vector{1, 2}, 2, 1), 3),
                    mentions("axis 1 of argument 1 had 2 places, and now has 1"));
  CHECK_THROWS_WITH(total.add(cpu.upload(std::vector{1, 2}, 1, 2), 4),
                    mentions("argument 2 was 3, and is now 4"));
  auto other = program.accumulator({0});
  other.add(cpu.upload(std::vector{1, 2}, 1, 2), 5);
  CHECK_THROWS_WITH(total.merge(other), mentions("argument 2 was 3, and is now 5"));
  const auto foreign = jit([](Array<int, 2> xs, Scalar<int> shift) { return sum(xs + shift); });
  CHECK_THROWS_WITH(total.merge(foreign.accumulator({0})), mentions("different programs"));
  dynamic::Accumulator untyped = total.handle();
  CHECK_THROWS_WITH(untyped.add({cpu.upload({1, 2}).handle(), Literal::of(3)}),
                    mentions("must be an array of i32 of rank 2"));
  CHECK_THROWS_WITH(untyped.add({}), mentions("takes 2 arguments"));
  CHECK(total.result().to_vector() == Longs{3, 6});
  CHECK(std::get<1>(by_key.accumulator({0, 1}).result()).item() == -1);
}

TEST_CASE("a program that cannot be split is refused with the reason") {
  using Xs = Array<float, 1>;
  const auto refused = [](const std::string& reason, auto function,
                          std::vector<int> chunked = {0}) {
    CHECK_THROWS_WITH(jit(function).accumulator(chunked), mentions(reason));
  };
  refused("needs its data twice", [](Xs xs) { return sum(abs(xs - mean(xs))); });
  refused("needs its data twice", [](Xs xs) { return sum(xs / cast<float>(length(xs))); });
  refused("needs its data twice",
          [](Array<int, 1> keys) { return reduce_by_index(keys, 1, max(keys) + 1, add); });
  refused("result 2 has a place for each", [](Xs xs) { return tuple(sum(xs), xs[xs > 0]); });
  refused("once for each of their elements",
          [](Xs xs) { return sum(map(xs, [&](auto x) { return sum(xs * x); })); });
  refused("puts all elements", [](Xs xs) { return median(xs); });
  refused("puts all elements",
          [](Array<int, 1> keys) { return max(map(get<1>(group_by(keys, keys)), median)); });
  refused("needs its data twice", [](Xs xs) { return sum(xs * get<0>(top_k(xs, 1))[0]); });
  refused("scans across", [](Xs xs) { return max(scan(xs, add)); });
  refused("position", [](Xs xs) { return sum(xs * cast<float>(iota(length(xs)))); });
  refused("position", [](Xs xs) { return argmax(reverse(xs)); });
  refused("place of its own choosing", [](Xs xs) { return sum(xs) - xs[0]; });
  refused("place of its own choosing", [](Xs xs) { return sum(slice(xs, 1, length(xs))); });
  refused("place of its own choosing", [](Xs xs, Segments rows) { return max(sum(xs, rows)); });
  refused("Chunk it too", [](Segments rows, Xs xs) { return max(sum(xs, rows)); });
  refused("argument 2 goes in step", [](Xs xs, Xs ys) { return sum(xs * ys); });
  refused("a loop or a monoid", [](Xs xs) {
    return loop(
        1.F, [&](auto cut) { return any(xs > cut); }, [](auto cut) { return cut * 2; });
  });
  refused("computes with the positions", [](Xs xs) {
    const auto index_sum =
        monoid(std::int64_t{-1}, add)
            .with_fold(
                [](auto) { return 0; },
                [](auto local, auto, auto offset) { return local + offset; },
                [](auto local, auto, auto first) { return first + cast<std::int64_t>(local); });
    return reduce(xs, index_sum);
  });
  refused("no result depends", [](const Xs&, Xs ys) { return sum(ys); });
  refused("at least one", [](Xs xs) { return sum(xs); }, {});
  refused("no parameter 1", [](Xs xs) { return sum(xs); }, {1});
  refused("scalar parameter", [](Scalar<float> x, Xs xs) { return sum(xs * x); });
}

}  // namespace
}  // namespace segfold::test
