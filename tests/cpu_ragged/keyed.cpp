#include <algorithm>
#include <cmath>

#include "tests/cpu_ragged/fixtures.hpp"

namespace segfold::test {
namespace {

/// No second-level cache holds this many bins.
constexpr int many_bins = 600'001;

std::map<std::string, std::vector<int>> key_orders(int count, int bins) {
  const auto scattered = whole_numbers<int>(count, 0, bins - 1);
  auto sorted = scattered;
  // Runs that return to earlier keys, between stretches of scattered ones.
  auto mixed = scattered;
  // The ends of a tile seldom hold its least and greatest.
  auto clustered = scattered;
  for (int i = 0; i < count; ++i) {
    clustered[i] = bins / 2 + scattered[i] % std::min((bins + 1) / 2, 60);
    sorted[i] = static_cast<int>(std::int64_t{i} * bins / count);
    if (i / 70'000 % 2 == 0) mixed[i] = i / (i % 4096 < 2048 ? 50 : 5) % std::min(bins, 3);
  }
  return {{"scattered", scattered},
          {"sorted", sorted},
          {"equal", std::vector(count, bins - 1)},
          {"mixed", mixed},
          {"clustered", clustered}};
}

/// Folds each bin's values in order, with `step(state, value, position)`.
template <class State, class T, class Step>
std::vector<State> fold_by_key(const std::vector<int>& keys, const std::vector<T>& values, int bins,
                               int width, State identity, Step step) {
  std::vector<State> states(static_cast<std::size_t>(bins) * width, identity);
  for (std::size_t i = 0; i < values.size(); ++i) {
    State& state = states[static_cast<std::size_t>(keys[i / width]) * width + i % width];
    state = step(state, values[i], i / width);
  }
  return states;
}

std::vector<int> hashes_by_key(const std::vector<int>& keys, const std::vector<int>& values,
                               int bins, int width) {
  return fold_by_key(keys, values, bins, width, 0, [](unsigned hash, unsigned value, auto) {
    return static_cast<int>(hash * 31 + value);
  });
}

template <int Rank>
auto keyed_hash() {
  return jit([](Array<int, 1> keys, Array<int, Rank> x, Scalar<std::int64_t> bins) {
           return get<0>(reduce_by_index(keys, tuple(x, (x & 0) + 31), bins, polynomial_hash()));
         })
      .with(fine);
}

auto keyed_sum() {
  return jit([](Array<int, 1> keys, Array<float, 1> x, Scalar<std::int64_t> bins) {
           return reduce_by_index(keys, x, bins, add);
         })
      .with(fine);
}

TEST_CASE("keyed reductions keep operand order") {
  const auto program = keyed_hash<1>();
  const auto [count, bins] = GENERATE(table<int, int>({{0, 3},
                                                       {1, 1},
                                                       {37, 5},
                                                       {100'003, 256},
                                                       {300'000, 9000},
                                                       {0, many_bins},
                                                       {150'001, many_bins}}));
  const auto values = whole_numbers<int>(count, 1, 99, 2);
  const Fenced x(values);
  for (const auto& [order, keys] : key_orders(count, bins)) {
    const auto expected = hashes_by_key(keys, values, bins, 1);
    for (const int vector_bytes : {64, 32, 16}) {
      CAPTURE(count, bins, order, vector_bytes);
      const Device device = cpu_up_to(vector_bytes);
      CHECK((program(Fenced(keys).on(device), x.on(device), bins).to_vector() == expected));
    }
  }
}

TEST_CASE("a long partition runs in rounds that share their scratch") {
  const Device device = Device::cpu();
  const auto program = keyed_hash<1>();
  constexpr int count = 8 * many_bins + 11;
  auto keys = whole_numbers<int>(count, 0, many_bins - 1);
  std::fill_n(keys.begin() + count / 2, 200'000, 77);
  const auto device_keys = device.upload(keys);
  CHECK((program(device_keys, device_keys, many_bins).to_vector() ==
         hashes_by_key(keys, keys, many_bins, 1)));
  const Plan::Stage stage = program.explain(device_keys, device_keys, many_bins).stages.back();
  CHECK(stage.kernels.size() > 2);
  CHECK(stage.scratch_bytes < 8 * std::int64_t{count});
}

TEST_CASE("keyed chunk folds see positions among all elements") {
  const Device device = Device::cpu();
  const auto program = jit([](Array<int, 1> keys, Array<float, 1> x, Scalar<std::int64_t> bins) {
                         return reduce_by_index(keys, x, bins, argmax);
                       }).with(fine);
  constexpr int count = 150'001;
  const int bins = GENERATE(100, many_bins);
  const auto values = whole_numbers<float>(count, 0, 9999, 2);
  for (const auto& [order, keys] : key_orders(count, bins)) {
    CAPTURE(bins, order);
    const auto expected = fold_by_key(keys, values, bins, 1, std::int64_t{-1},
                                      [&](auto best, float value, std::int64_t i) {
                                        return best < 0 || value > values[best] ? i : best;
                                      });
    CHECK((program(device.upload(keys), device.upload(values), bins).to_vector() == expected));
  }
}

TEST_CASE("keyed rows keep operand order") {
  const Device device = Device::cpu();
  const auto program = keyed_hash<2>();
  const auto [count, bins, width] = GENERATE(table<int, int, int>({{0, 5, 34},
                                                                   {3001, 5, 34},
                                                                   {20'000, 7, 2},
                                                                   {300, 3, 1100},
                                                                   {9000, 40'000, 17},
                                                                   {9000, many_bins, 2}}));
  const auto values = whole_numbers<int>(std::int64_t{count} * width, 1, 99, 2);
  const Fenced memory(values);
  const auto x = device.view(memory.on(device).data(), count, width);
  for (const auto& [order, keys] : key_orders(count, bins)) {
    CAPTURE(count, bins, width, order);
    CHECK((program(device.upload(keys), x, bins).to_vector() ==
           hashes_by_key(keys, values, bins, width)));
  }
}

TEST_CASE("keyed states too large for registers") {
  const Device device = Device::cpu();
  const auto program = jit([](Array<int, 1> keys, Array<std::int64_t, 1> x) {
                         return reduce_by_index(keys, map(x, many_variants), 9, add);
                       }).with(fine);
  const auto keys = device.upload(whole_numbers<int>(1500, 0, 7));
  const auto x = device.upload(whole_numbers<std::int64_t>(1500, 0, 999));
  CHECK(difference(program, keys, x) == "");
  CHECK(program.explain(keys, x).stages.back().kernels.at(0).threads == 1);
}

TEST_CASE("keys may differ per column") {
  const Device device = Device::cpu();
  const auto program = jit([](Array<std::uint8_t, 2> image, Array<int, 1> weights) {
                         return map(image, weights, [](auto row, auto weight) {
                           return reduce_by_index(row, weight, 256, add);
                         });
                       }).with(fine);
  const auto [rows, length] = GENERATE(table<int, int>({{100, 33}, {2, 40'000}}));
  const auto image =
      device.upload(whole_numbers<std::uint8_t>(std::int64_t{rows} * length, 0, 255), rows, length);
  CHECK(difference(program, image, device.upload(whole_numbers<int>(rows, 1, 9))) == "");
}

TEST_CASE("a keyed float sum neither drifts nor depends on the number of threads") {
  const Device device = Device::cpu();
  const auto program = keyed_sum();
  constexpr int count = 1'000'000;
  const int bins = GENERATE(2, many_bins);
  const auto tenths = device.upload(std::vector<float>(count, 0.1F));
  std::vector<int> two_keys = whole_numbers<int>(count, 0, 1);
  for (int& key : two_keys) key *= bins - 1;
  const double exact = 0.1 * static_cast<double>(std::ranges::count(two_keys, 0));
  CHECK(std::abs(program(device.upload(two_keys), tenths, bins).to_vector()[0] - exact) <=
        1e-5 * exact);

  const auto keys = device.upload(whole_numbers<int>(count, 0, bins - 1));
  const auto x = device.upload(real_numbers<float>(count, -1, 1));
  std::vector<float> alone;
  on_threads(1, [&] { alone = program(keys, x, bins).to_vector(); });
  on_threads(7, [&] { CHECK((program(keys, x, bins).to_vector() == alone)); });
}

TEST_CASE("a key out of range is reported, and the next call works") {
  const Device device = Device::cpu();
  const auto program = keyed_sum();
  constexpr int count = 70'001;
  const int bins = GENERATE(4, many_bins);
  const auto ones = device.upload(std::vector<float>(count, 1));
  std::vector<int> keys(count, 1);
  for (const auto& [position, key] : {std::pair{0, -1}, {count / 2, bins}, {count - 1, 1 << 30}}) {
    keys[position] = key;
    CHECK_THROWS_WITH(program(device.upload(keys), ones, bins), mentions("key"));
    keys[position] = 1;
  }
  CHECK(program(device.upload(keys), ones, bins).to_vector()[1] == count);
}

TEST_CASE("private tables take far less memory than the input") {
  const Device device = Device::cpu();
  const auto program = keyed_sum().with({});
  constexpr std::int64_t count = 1 << 26;
  const auto keys = device.empty<int>(count);
  const auto x = device.empty<float>(count);
  for (const int bins : {256, 1 << 14}) {
    const Plan::Stage stage = program.explain(keys, x, bins).stages.back();
    CHECK(stage.strategy == Strategy::keyed);
    CHECK(stage.kernels.at(0).blocks >= 16);
    CHECK(stage.scratch_bytes <= count / 4);
  }
}

}  // namespace
}  // namespace segfold::test
