// Reductions by key, on each path that a device has for them.
#include <algorithm>
#include <cmath>

#include "bench/workloads/ragged.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

/// No second-level cache holds this many bins.
constexpr int many_bins = 600'001;

struct Trial {
  int count;
  int bins;
  /// The kernel that this is meant to reach, on a GPU.
  std::string kernel = {};
  int width = 1;
};

using Trials = std::vector<Trial>;

template <class T, int Rank = 1>
auto keyed(auto reduce_them) {
  return jit([=](Array<int, 1> keys, Array<T, Rank> values, Scalar<std::int64_t> bins) {
    return reduce_them(keys, values, bins);
  });
}

template <class T, int Rank = 1>
auto keyed_with(auto operation) {
  return keyed<T, Rank>([=](auto keys, auto values, auto bins) {
    return reduce_by_index(keys, values, bins, operation);
  });
}

template <int Rank>
auto keyed_hash() {
  return keyed<int, Rank>([](auto keys, auto values, auto bins) {
    return get<0>(reduce_by_index(keys, hash_terms(values), bins, digits));
  });
}

/// Calls `check(program, keys, values, bins)` on each set of keys.
template <class T, int Rank = 1>
void for_each_trial(const Device& device, const auto& untuned, const Trials& trials, auto check) {
  const auto program = untuned.with(many_tasks(device));
  for (const Trial& trial : trials) {
    const auto all_values = whole_numbers<T>(std::max(trial.count, 3) * trial.width, -99, 99, 2);
    for (const auto& [order, set] : key_sets(trial.count, trial.bins)) {
      CAPTURE(trial.count, trial.bins, trial.width, order);
      const Guarded keys(device, set);
      const Guarded memory(device, std::vector(all_values.begin(),
                                               all_values.begin() + std::ssize(set) * trial.width));
      const auto values = [&, count = set.size()] {
        if constexpr (Rank == 1) {
          return memory.view();
        } else {
          return memory.view(count, trial.width);
        }
      }();
      if (!trial.kernel.empty() && !set.empty())
        CHECK(last_kernel(first_stage(program, keys.view(), values, trial.bins)) == trial.kernel);
      check(program, keys.view(), values, trial.bins);
    }
  }
}

const auto matches_interpreter = [](const auto& program, const auto&... arguments) {
  CHECK(difference(program, arguments...) == "");
};

/// A check that is quicker than the interpreter: it folds each bin's values in order, with
/// `step(state, values, index)`.
template <class State>
auto matches_fold(State identity, auto step) {
  return [=](const auto& program, const auto& keys, const auto& values, int bins) {
    const auto host_keys = keys.to_vector();
    const auto host_values = values.to_vector();
    const std::int64_t width = values.handle().rank == 1 ? 1 : values.handle().extents[1];
    std::vector<State> expected(bins * width, identity);
    for (std::int64_t i = 0; i < std::ssize(host_values); ++i) {
      State& state = expected[host_keys[i / width] * width + i % width];
      state = step(state, host_values, i);
    }
    CHECK((program(keys, values, bins).to_vector() == expected));
  };
}

const auto matches_hash = matches_fold(
    0U, [](unsigned hash, const auto& values, auto i) { return append_to_hash(hash, values[i]); });

TEST_CASE("keyed reductions keep operand order") {
  ON_EACH(devices_and_cpus_up_to({32, 16}));
  const auto trials = by_device<Trials>(
      device, {{1, 1}, {37, 5}, {100'003, 256}, {300'000, 9000}, {150'001, many_bins}},
      {{1, 1}, {18'002, 200, "keyed_private"}, {9001, 5000, "sorted"}});
  for_each_trial<int>(device, keyed_hash<1>(), trials, matches_hash);
}

TEST_CASE("keyed rows keep operand order") {
  ON_EACH(devices());
  const auto trials = by_device<Trials>(device,
                                        {{3001, 5, "", 34},
                                         {20'000, 7, "", 2},
                                         {300, 3, "", 1100},
                                         {9000, 40'000, "", 17},
                                         {9000, many_bins, "", 2}},
                                        {{900, 5, "keyed_private", 34},
                                         {900, 200, "keyed_private", 3},
                                         {900, 200, "sorted_rows", 9}});
  for_each_trial<int, 2>(device, keyed_hash<2>(), trials, matches_hash);
}

TEST_CASE("keyed argmax counts positions among all elements") {
  ON_EACH(devices());
  const auto trials = by_device<Trials>(device, {{150'001, 100}, {150'001, many_bins}},
                                        {{9001, 100, "keyed_private"}, {9001, 5000, "sorted"}});
  for_each_trial<float>(device, keyed_with<float>(argmax), trials,
                        matches_fold(std::int64_t{-1}, [](auto best, const auto& values, auto i) {
                          return best < 0 || values[i] > values[best] ? i : best;
                        }));
}

TEST_CASE("exact operators share a pass by key, on narrow and wide members") {
  ON_EACH(devices());
  const auto mixed = keyed<std::int8_t>([](auto keys, auto values, auto bins) {
    return tuple(reduce_by_index(keys, values, bins, minimum),
                 reduce_by_index(keys, values, bins, sum), reduce_by_index(keys, 1, bins, add));
  });
  // On a GPU, in shared memory or behind it.
  const std::string atomic = by_device(device, "", "keyed_atomic");
  Trials trials{{9001, 3, atomic}, {9001, 256, atomic}};
  if (!device.is_cpu())
    trials.insert(trials.end(), {{9001, 3001, atomic}, {9001, 1 << 15, atomic}});
  for_each_trial<std::int8_t>(device, mixed, trials, matches_interpreter);
  if (device.is_cpu()) return;
  for_each_trial<int, 2>(device, keyed_with<int, 2>(maximum),
                         {{700, 7, atomic, 34}, {40, 300, atomic, 301}}, matches_interpreter);
}

TEST_CASE("keyed float sums use atomics only where any order will do") {
  ON_EACH(devices());
  const auto matches_sum =
      matches_fold(0.0F, [](float total, const auto& values, auto i) { return total + values[i]; });
  for_each_trial<float>(
      device, workloads::keyed_sum(),
      by_device<Trials>(device, {{27'003, 256}, {9001, many_bins}},
                        {{27'003, 256, "keyed_private"}, {9001, 1 << 14, "sorted"}}),
      matches_sum);
  for_each_trial<float>(
      device, workloads::keyed_sum(any_order),
      by_device<Trials>(device, {{27'003, 256}}, {{9001, 1 << 14, "keyed_atomic"}}), matches_sum);

  // A GPU sorts these keys by three digits.
  const int bins = runs_long() ? 1 << 22 : (1 << 16) + 1;
  const auto keys = device.upload(whole_numbers<int>(9001, 0, bins - 1));
  const auto values = device.upload(whole_numbers<float>(9001, -9, 9));
  for (const auto& program : {workloads::keyed_sum(), workloads::keyed_sum(any_order)})
    matches_sum(program.with(many_tasks(device)), keys, values, bins);
}

TEST_CASE("a GPU counts into many bins in several passes") {
  if constexpr (!SEGFOLD_HAS_CUDA) return;
  const Device device = tiny_card();
  const auto counts = jit([](Array<int, 1> keys, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, 1, bins, add);
  });
  constexpr int bins = 30'001;
  const auto all = whole_numbers<int>(4 * bins + 3, 0, bins - 1);
  std::vector<int> expected(bins);
  for (const int key : all) ++expected[key];
  const auto keys = device.upload(all);
  CHECK_THAT(first_stage(counts, keys, bins).reason, mentions("in 2 passes"));
  CHECK((counts(keys, bins).to_vector() == expected));
}

TEST_CASE("keys may differ from row to row, and from column to column") {
  ON_EACH(devices());
  using Key = std::uint16_t;
  const auto per_row =
      jit([](Array<Key, 2> keys, Array<int, 1> weights, Scalar<std::int64_t> bins) {
        return map(keys, iota(length(keys)), weights, [&](auto row, auto index, auto weight) {
          const auto values = cast<int>(iota(length(row)) ^ index) + weight;
          return get<0>(reduce_by_index(row, hash_terms(values), bins, digits));
        });
      }).with(many_tasks(device));
  const auto per_column =
      jit([](Array<Key, 2> keys, Array<float, 2> values, Scalar<std::int64_t> bins) {
        return map(transpose(keys), transpose(values), [&](auto column_keys, auto column) {
          return reduce_by_index(column_keys, column, bins, argmin);
        });
      });
  for (const int bins : by_device<std::vector<int>>(device, {256}, {9, 3000})) {
    const auto keys = [&](int rows, int length) {
      return device.upload(whole_numbers<Key>(rows * length, 0, bins - 1), rows, length);
    };
    for (const Matrix shape : by_device<Matrices>(device, {{100, 33}, {2, 40'000}}, {{5, 1000}})) {
      CAPTURE(bins, shape.rows);
      const auto weights = device.upload(whole_numbers<int>(shape.rows, 1, 9));
      CHECK(difference(per_row, keys(shape.rows, shape.length), weights, bins) == "");
    }
    CHECK(difference(per_column, keys(1000, 5),
                     device.upload(whole_numbers<float>(5000, 0, 99), 1000, 5), bins) == "");
  }
}

TEST_CASE("a keyed float sum neither drifts nor depends on the schedule") {
  ON_EACH(devices());
  const auto program = workloads::keyed_sum().with(many_tasks(device));
  const int count = is_simulated(device) ? 20'000 : 1'000'000;
  const auto tenths = device.upload(std::vector<float>(count, 0.1F));
  const auto values = device.upload(real_numbers<float>(count, -1, 1));
  for (const int bins : by_device<std::vector<int>>(device, {2, many_bins}, {256, 1 << 14})) {
    CAPTURE(bins);
    std::vector<int> two_keys = whole_numbers<int>(count, 0, 1);
    for (int& key : two_keys) key *= bins - 1;
    const double exact = double{0.1F} * static_cast<double>(std::ranges::count(two_keys, 0));
    CHECK(std::abs(program(device.upload(two_keys), tenths, bins).to_vector()[0] - exact) <=
          (is_simulated(device) ? 1e-6 : 1e-5) * exact);

    const auto keys = device.upload(whole_numbers<int>(count, 0, by_device(device, bins - 1, 9)));
    const std::vector<float> first = program(keys, values, bins).to_vector();
    under_several_schedules(device,
                            [&] { CHECK((program(keys, values, bins).to_vector() == first)); });
  }
}

TEST_CASE("a key out of range is an error on every path, and the next call is right") {
  ON_EACH(devices());
  const int count = by_device(device, 70'001, 3);
  const auto ones = device.upload(std::vector<float>(count, 1));
  for (const auto& untuned : {workloads::keyed_sum(), workloads::keyed_sum(any_order)}) {
    const auto program = untuned.with(many_tasks(device));
    for (const int bins : by_device<std::vector<int>>(device, {4, many_bins}, {256, 1 << 14})) {
      CAPTURE(bins);
      std::vector<int> keys(count, 1);
      const auto run = [&] { return program(device.upload(keys), ones, bins).to_vector(); };
      for (const auto& [position, key] :
           {std::pair{0, -1}, {count / 2, bins}, {count - 1, 1 << 30}}) {
        keys[position] = key;
        CHECK_THROWS_WITH(run(), mentions("key"));
        keys[position] = 1;
      }
      std::vector<float> expected(bins);
      expected[1] = static_cast<float>(count);
      CHECK((run() == expected));
    }
  }
}

}  // namespace
}  // namespace segfold::test
