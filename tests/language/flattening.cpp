// Ranges whose lengths vary, however they are written, are shared out and do their work once.
#include <numeric>

#include "src/simulator/simulator.hpp"
#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;
using Rows = sf::Array<int, 2>;

namespace {

/// One row that has most of the elements, among short and empty ones.
std::vector<int> skewed(int longest) { return {3, 0, 1, longest, 2, 0, 5, 70}; }

int total_of(const std::vector<int>& lengths) {
  return std::reduce(lengths.begin(), lengths.end());
}

/// Checks the results, that no element runs a loop, and on the simulator that no warp has much of
/// the work.
void check_spread(const sf::Device& device, const auto& program, const auto&... arguments) {
  const sf::Plan plan = program.explain(arguments...);
  CAPTURE(plan);
  for (const sf::Plan::Stage& stage : plan.stages) CHECK(stage.loops.empty());
  const auto run = [&] { CHECK(difference(program, arguments...) == ""); };
  if (!is_simulated(device)) return run();
#if SEGFOLD_HAS_CUDA
  const sf::simulator::Traffic traffic = sf::simulator::measure_traffic(run);
  CHECK(traffic.busiest_warp * 8 < traffic.warp_instructions);
#endif
}

auto pair_sums() {
  return sf::jit([](const sf::Segments& s, const Ints& x) {
    return sf::map(sf::split(x, s), [](auto row) {
      return sf::sum(sf::map(row, [&](auto a) { return sf::max(row * a - sf::min(row)); }));
    });
  });
}

auto attention() {
  return sf::jit([](const sf::Segments& s, const Rows& keys, const Rows& queries) {
    return sf::map(sf::split(keys, s), queries, [](auto rows, auto query) {
      const auto scores = sf::map(rows, [&](auto key) { return sf::reduce(key * query, sf::add); });
      return sf::reduce(sf::map(scores, rows, [](auto score, auto key) { return score * key; }),
                        sf::add);
    });
  });
}

}  // namespace

TEST_CASE("ranges that overlap are spread over the device", "[flattening]") {
  ON_EACH(devices());
  const auto ranges = sf::jit([](const Ints& begins, const Ints& ends, const Ints& x) {
    return sf::map(begins, ends, [&](auto begin, auto end) {
      const auto part = sf::slice(x, begin, end);
      return sf::sum(part) + sf::argmax(sf::scan(part, sf::add));
    });
  });
  const auto xs = device.upload(whole_numbers<int>(40'000, -9, 9));
  check_spread(device, ranges, device.upload({0, 7, 9, 100}), device.upload({40'000, 7, 3, 30'001}),
               xs);
  CHECK_THROWS_WITH(run(device, ranges, device.upload({0, 7}), device.upload({5, 40'001}), xs),
                    mentions("slice") && mentions("row 1"));
}

TEST_CASE("a range past the limit is refused", "[flattening]") {
  ON_EACH(devices());
  const auto sums = sf::jit([](const sf::Array<std::int64_t, 1>& counts) {
    return sf::map(counts, [](auto count) { return sf::sum(sf::iota(count)); });
  });
  check_answers({{0, 4950}}, sums, device.upload<std::int64_t>({0, 100}));
  CHECK_THROWS_WITH(run(device, sums, device.upload<std::int64_t>({3, std::int64_t{1} << 50})),
                    mentions("limit of 2^42"));
}

TEST_CASE("slices of rows and rows in step make one pass", "[flattening]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Segments& s, const sf::Segments& t, const Ints& x) {
    return sf::map(sf::split(x, s), sf::split(x, t), [](auto a, auto b) {
      return sf::sum(a * b) +
             sf::argmin(sf::slice(a, sf::minimum(sf::length(a), 1), sf::length(a)));
    });
  });
  const std::vector<int> lengths = skewed(30'000);
  const auto xs = device.upload(whole_numbers<int>(total_of(lengths) + 5, -9, 9));
  const auto shifted = device.segments(device.upload(offsets_of(lengths, 5)));
  check_spread(device, program, runs_of(device, lengths), shifted, xs);
  CHECK(program.explain(runs_of(device, lengths), shifted, xs).stages.size() == 1);
}

TEST_CASE("the pairs within a row are spread over the device", "[flattening]") {
  ON_EACH(devices_for_lowering());
  const std::vector<int> lengths = skewed(200);
  const auto xs = device.upload(whole_numbers<int>(total_of(lengths) + 9, -9, 9));
  const auto offsets = device.upload(offsets_of(lengths, 4));
  check_spread(device, pair_sums(), device.segments(offsets), xs);
  check_spread(device, pair_sums(), device.segments_unchecked(offsets, xs.size()), xs);
}

TEST_CASE("rows that are joined are sorted as any others are", "[flattening]") {
  ON_EACH(devices_for_lowering());
  const auto program = sf::jit([](const sf::Segments& s, const Ints& x) {
    return sf::map(sf::split(x, s), [](auto row) {
      const auto joined = sf::append(row[row > 0], row);
      return sf::tuple(sf::median(joined), sf::argmax(sf::argsort(joined)));
    });
  });
  const std::vector<int> lengths = skewed(700);
  const auto xs = device.upload(whole_numbers<int>(total_of(lengths), -99, 99));
  const sf::Segments rows = runs_of(device, lengths);
  const sf::Plan plan = program.explain(rows, xs);
  for (const sf::Plan::Stage& stage : plan.stages) CHECK(stage.loops.empty());
  CHECK(difference(program, rows, xs) == "");
}

TEST_CASE("an array that is gathered is computed once, whatever loops it holds", "[flattening]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Segments& s, const Ints& x, const Ints& picks) {
    const auto rows = sf::split(x, s);
    const auto kept = sf::map(rows, [](auto row) { return sf::sum(row[row > 0]); });
    const auto tails =
        sf::map(rows, [](auto row) { return sf::sum(sf::slice(row, 1, sf::length(row))); });
    const auto halved = sf::map(kept, [](auto total) {
      return sf::loop(
          total, [](auto n) { return n > 9; }, [](auto n) { return n / 2; });
    });
    return sf::select(picks > 1, kept[picks], tails[picks]) + halved[picks];
  });
  const auto xs = device.upload(whole_numbers<int>(600, -9, 9));
  const auto picks = device.upload(whole_numbers<int>(5000, 0, 2));
  const sf::Segments rows = runs_of(device, {100, 200, 300});
  const sf::Plan plan = program.explain(rows, xs, picks);
  CAPTURE(plan);
  CHECK(plan.temporary_bytes < 5000);
  CHECK(plan.stages.back().loops.empty());
  CHECK(difference(program, rows, xs, picks) == "");
}

TEST_CASE("a nested split needs no offsets of its own", "[flattening]") {
  ON_EACH(devices());
  const auto nested =
      sf::jit([](const sf::Segments& events, const sf::Segments& tracks, const Ints& x) {
        return sf::map(sf::split(sf::split(x, tracks), events), [](auto event) {
          return sf::max(sf::map(event, [](auto track) { return sf::sum(track); }));
        });
      });
  const std::vector<int> lengths = skewed(30'000);
  const auto xs = device.upload(whole_numbers<int>(total_of(lengths), -9, 9));
  check_spread(device, nested, runs_of(device, {2, 0, 6}), runs_of(device, lengths), xs);
  CHECK(nested.explain(runs_of(device, {2, 0, 6}), runs_of(device, lengths), xs).stages.size() ==
        2);
}

TEST_CASE("scores within a ragged row are computed once, whatever the width", "[flattening]") {
  ON_EACH(devices());
  const std::vector<int> lengths = skewed(300);
  const int width = GENERATE(70, 128);
  const auto keys =
      device.upload(whole_numbers<int>(total_of(lengths) * width, -3, 3), total_of(lengths), width);
  const auto queries = device.upload(whole_numbers<int>(8 * width, -3, 3, 2), 8, width);
  check_spread(device, attention(), runs_of(device, lengths), keys, queries);
  const sf::Plan plan = attention().explain(runs_of(device, lengths), keys, queries);
  CHECK(plan.least_bytes == 4 * (keys.size() + 2 * queries.size() + 9));
  CHECK(plan.bytes_moved() < 2.1 * double(plan.least_bytes));
}

TEST_CASE("rows that are gathered are checked, at any width and stride", "[flattening]") {
  ON_EACH(devices());
  const auto bags = sf::jit([](const sf::Segments& s, const Ints& at, const Rows& table) {
    return sf::tuple(sf::segmented_reduce(table[at], s, sf::add),
                     sf::reduce(table[at], sf::maximum),
                     sf::reduce_by_index(at % 3, table[at], 3, sf::add));
  });
  const std::vector<int> lengths = skewed(40);
  std::vector<int> indices = whole_numbers<int>(total_of(lengths), 0, 9);
  for (const Fence fence : fences(device)) {
    const Guarded<int> memory(device, whole_numbers<int>(9 * 40 + 37, -9, 9), 0, fence);
    const auto table = memory.view(10, 37).with_strides(40, 1);
    CHECK(difference(bags, runs_of(device, lengths), device.upload(indices), table) == "");
  }
  indices[50] = 10;
  const auto table = device.upload(whole_numbers<int>(400, -9, 9), 10, 40);
  CHECK_THROWS_WITH(run(device, bags, runs_of(device, lengths), device.upload(indices), table),
                    mentions("index 10"));
}

TEST_CASE("bags of equal lengths gather rows, however short they are", "[flattening]") {
  ON_EACH(devices());
  const auto bags = sf::jit([](const sf::Array<int, 2>& at, const Rows& table) {
    return sf::map(at, [&](auto bag) { return sf::reduce(table[bag], sf::add); });
  });
  for (const Fence fence : fences(device)) {
    const Guarded<int> table(device, whole_numbers<int>(10 * 37, -9, 9), 0, fence);
    for (const int length : {0, 3, 35}) {
      CAPTURE(length);
      const Guarded<int> at(device, whole_numbers<int>(50 * length, 0, 9), 0, fence);
      CHECK(difference(bags, at.view(50, length), table.view(10, 37)) == "");
    }
    const auto bad = device.upload({0, 1, 2, 3, 4, 1 << 30}, 2, 3);
    CHECK_THROWS_WITH(run(device, bags, bad, table.view(10, 37)), mentions("out of range"));
  }
}

TEST_CASE("checks of keys cost no pass", "[flattening]") {
  ON_EACH(devices());
  const auto gated = sf::jit([](const Ints& keys, const sf::Scalar<int>& n) {
    return sf::select(n > 0, sf::reduce_by_index(keys, keys, 10, sf::add), 0);
  });
  const auto averaged = sf::jit([](const Ints& keys) {
    const auto counts = sf::reduce_by_index(keys, 1, 10, sf::add);
    return sf::select(counts > 0, sf::reduce_by_index(keys, keys, 10, sf::add) / counts, -1);
  });
  const auto bad = device.upload({1, 10, 1});
  CHECK(gated.explain(bad, 1).stages.size() == 1);
  CHECK(averaged.explain(bad).stages.size() == 1);
  check_answers({Numbers(10, 0)}, gated, bad, 0);
  CHECK_THROWS_WITH(run(device, gated, bad, 1), mentions("key 10"));
  CHECK_THROWS_WITH(run(device, averaged, bad), mentions("key 10"));
}

TEST_CASE("a clipped window is a short loop, and explain says so", "[flattening]") {
  ON_EACH(devices());
  const auto windows = sf::jit([](const Ints& x) {
    return sf::map(sf::iota(sf::length(x)), [&](auto i) {
      return sf::sum(sf::slice(x, sf::maximum(i - 1, 0), sf::minimum(i + 2, sf::length(x))));
    });
  });
  check_answers({{3, 7, 14, 12}}, windows, device.upload({1, 2, 4, 8}));
  CHECK(first_stage(windows, device.empty<int>(1000)).loops == std::vector<std::int64_t>{3});
}

TEST_CASE("a long table of constants is data", "[flattening]") {
  ON_EACH(devices());
  const std::vector<std::int16_t> values = whole_numbers<std::int16_t>(100'000, -30'000, 30'000);
  const auto lookup = sf::jit([&](const Ints& at) { return sf::stack(values)[at]; });
  const auto at = device.upload({0, 99'999, 4711});
  CHECK(first_stage(lookup, at).instructions < 20);
  CHECK(lookup(at).to_vector() == std::vector{values[0], values[99'999], values[4711]});
  CHECK_THROWS_WITH(run(device, lookup, device.upload({0, 100'000, 1})), mentions("index 100000"));
}

TEST_CASE("a long chain is cut into kernels, or refused before anything compiles", "[flattening]") {
  const sf::Device device = sf::Device::cpu();
  const auto chain = [](auto x, int steps) {
    for (int step = 1; step <= steps; ++step) x = (x ^ step) * 3;
    return x;
  };
  const auto of_arrays = [&](int steps) {
    return sf::jit([=](Ints x) { return chain(x, steps); });
  };
  const auto of_scalars = sf::jit([&](const Ints& x) {
    return sf::map(x, [&](auto element) { return chain(element, 13'000); });
  });
  const auto xs = device.upload({1, 2, 3});
  CHECK(of_arrays(4500).explain(xs).stages.size() == 5);
  CHECK_THROWS_WITH(of_arrays(51'000)(xs), mentions("the limit is 100000"));
  CHECK_THROWS_WITH(of_scalars(xs), mentions("the limit is 25000"));
}
