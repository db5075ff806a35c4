// The kernels of sorts and groups at their edges, against the standard library.
#include <numeric>

#include "ir/primitives.hpp"
#include "tests/language/common.hpp"
#include "tests/support/fixtures.hpp"

using namespace sf::test;

namespace {

/// Keys by the name of their order, as the bits of any type.
std::map<std::string, std::vector<std::uint64_t>> bit_patterns(int count, int bytes) {
  std::map<std::string, std::vector<std::uint64_t>> sets;
  const int shift = 8 * bytes - 8;
  std::uint64_t i = 0;
  for (const double draw : uniform(count, 0, 1, count)) {
    const std::uint64_t bits = std::uint64_t(draw * 0x1p53) * 0x9e3779b97f4a7c15;
    sets["scattered"].push_back(bits >> (56 - shift));
    sets["few, with both zeros"].push_back((bits >> 60 & 0xb) << (shift + 4));
    sets["mostly equal"].push_back(draw < 0.9 ? 77 : bits >> 57);
    sets["rising"].push_back(i);
    sets["falling"].push_back(count - i++);
  }
  return sets;
}

/// Larger than any finite key.
constexpr long double huge = 1e400L;

template <class T>
long double rank_of(T key) {
  const long double value = sf::ir::value_of(sf::Literal::of(key));
  return std::isnan(value) ? 2 * huge : std::clamp(value, -huge, huge);
}

template <class T>
bool have_same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

/// The first `k` of each row's order.
template <class T>
struct Expected {
  Expected(const std::vector<T>& keys, const std::vector<int>& lengths, bool descending,
           int k = INT32_MAX) {
    for (const T* row = keys.data(); const int length : lengths) {
      std::vector<std::int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::vector<long double> ranks(length);
      for (int i = 0; i < length; ++i) ranks[i] = descending ? -rank_of(row[i]) : rank_of(row[i]);
      std::stable_sort(order.data(), order.data() + length,
                       [all = ranks.data()](auto a, auto b) { return all[a] < all[b]; });
      order.resize(std::min(k, length));
      for (const std::int64_t position : order) values.push_back(row[position]);
      positions.insert(positions.end(), order.begin(), order.end());
      row += length;
    }
  }

  std::vector<T> values;
  std::vector<std::int64_t> positions;
};

template <class T>
void for_each_pattern(int count, const std::function<void(const std::vector<T>&)>& check) {
  for (const auto& [name, patterns] : bit_patterns(count, sizeof(T))) {
    CAPTURE(name, count);
    std::vector<T> keys(count);
    for (int i = 0; i < count; ++i)
      std::memcpy(static_cast<void*>(&keys[i]), &patterns[i], sizeof(T));
    check(keys);
  }
}

template <class T>
void check_ragged(const sf::Device& device) {
  const auto sorts =
      sf::jit([](const sf::Segments& runs, const sf::Array<T, 1>& xs, const sf::Scalar<int>& k) {
        const auto rows = sf::split(xs, runs);
        return sf::tuple(sf::concat(sf::sort(rows, sf::axes(1))),
                         sf::concat(sf::top_k(rows, k, sf::axes(1))));
      }).with(finest);
  std::vector<int> lengths{0, 0, 3};
  for (const std::int64_t length : edge_positions(1'100)) lengths.push_back(int(length));
  lengths.insert(lengths.end(),
                 {by_device(device, 8'193, 2'049), 1, by_device(device, 41'000, 4'500)});
  const std::vector<int> offsets = offsets_of(lengths);
  const sf::Segments runs = device.segments(device.upload(offsets));
  int k = 0;
  for_each_pattern<T>(offsets.back(), [&](const std::vector<T>& keys) {
    k = k == 5 ? 300 : 5;
    const auto [sorted, top] = sorts(runs, device.upload(keys), k);
    const Expected<T> greatest(keys, lengths, true, k);
    CHECK(have_same_bits(sorted.to_vector(), Expected<T>(keys, lengths, false).values));
    CHECK(have_same_bits(std::get<0>(top).to_vector(), greatest.values));
    CHECK((std::get<1>(top).to_vector() == greatest.positions));
  });
}

}  // namespace

TEST_CASE("ragged rows of every length are sorted in one call", "[sorts]") {
  ON_EACH(devices());
  check_ragged<float>(device);
  check_ragged<std::int64_t>(device);
  if (!runs_long()) return;
  check_ragged<sf::BFloat16>(device);
  check_ragged<std::int8_t>(device);
  check_ragged<std::uint16_t>(device);
  check_ragged<sf::Half>(device);
  check_ragged<double>(device);
  check_ragged<std::uint64_t>(device);
}

TEST_CASE("narrower registers sort too", "[sorts]") {
  check_ragged<float>(cpu_up_to(32));
  check_ragged<double>(cpu_up_to(16));
}

TEST_CASE("regular rows are sorted, and their quantiles selected", "[sorts]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Array<float, 2>& xs, const sf::Scalar<double>& q,
                                  const sf::Scalar<int>& k) {
                         return sf::tuple(sf::argsort(xs, sf::axes(1), sf::descending),
                                          sf::get<1>(sf::top_k(xs, k, sf::axes(1))),
                                          sf::segmented_reduce(xs, sf::quantile(q)));
                       }).with(finest);
  const auto [rows, length] =
      GENERATE(table<int, int>({{41, 7}, {19, 61}, {3, 1'501}, {1, 8'501}, {1, 0}}));
  const int width = length > 0 ? length : by_device(device, 100'001, 1);
  int turn = 0;
  for_each_pattern<float>(rows * width, [&, rows = rows](const std::vector<float>& keys) {
    const std::vector<int> lengths(rows, width);
    const double q = std::array{0.5, 0.0, 1.0, 0.5, 0.5}[turn];
    const int k = std::array{6, 40, 8, 2'000, 1}[turn++];
    const auto [order, top, quantiles] = program(device.upload(keys, rows, width), q, k);
    CHECK((order.to_vector() == Expected(keys, lengths, true).positions));
    CHECK((top.to_vector() == Expected(keys, lengths, true, k).positions));
    const std::vector<float> sorted = Expected(keys, lengths, false).values;
    for (const float* row = sorted.data(); const float found : quantiles.to_vector()) {
      CHECK(is_near(found, std::isnan(row[width - 1]) ? NAN : row[int(q * (width - 1))] + 0.F));
      row += width;
    }
  });
}

TEST_CASE("a long row whose samples mislead is still put in order", "[sorts]") {
  const sf::Device device = sf::Device::cpu();
  const auto program =
      sf::jit([](const sf::Array<int, 1>& xs, const sf::Scalar<double>& q) {
        return sf::tuple(sf::argsort(xs), sf::get<1>(sf::top_k(xs, 30'000)), sf::quantile(xs, q));
      }).with(finest);
  // Twelve pieces, with outliers wherever `choose_splitters` looks.
  constexpr int count = 12 * 8'192 - 3;
  constexpr int samples = 12 * 32;
  constexpr int step = count / samples;
  std::vector<int> keys = whole_numbers<int>(count, 0, 1'000'000);
  const int outlier = GENERATE(-1'000, 2'000'000);
  for (int i = 0; i < samples; ++i)
    keys[i * step + (i * 0x9e3779b97f4a7c15 >> 32) % step] = outlier + i;
  const Expected rising(keys, {count}, false);
  const Expected greatest(keys, {count}, true, 30'000);
  for (const double q : {0.25, 0.5, 0.75}) {
    const auto [order, top, quantile] = program(device.upload(keys), q);
    CHECK((order.to_vector() == rising.positions));
    CHECK((top.to_vector() == greatest.positions));
    CHECK(quantile.item() == rising.values[int(q * (count - 1))]);
  }
}

TEST_CASE("sorts stay within bounds where unchecked offsets decrease", "[sorts]") {
  const sf::Device device = sf::Device::cpu();
  const auto medians = sf::jit([](const sf::Segments& runs, const sf::Array<float, 1>& xs) {
                         return sf::median(xs, runs);
                       }).with(finest);
  constexpr int count = 50'000;
  std::vector<int> offsets = whole_numbers<int>(2'000, -count, 2 * count);
  offsets.front() = 0;
  const auto found = medians(device.segments_unchecked(device.upload(offsets), count),
                             device.upload(std::vector<float>(count, 1)));
  CHECK(found.size() == 1'999);
}

TEST_CASE("groups are reduced in order, for any number of keys", "[sorts]") {
  ON_EACH(devices());
  const auto program =
      sf::jit([](const sf::Array<std::int64_t, 1>& keys, const sf::Array<int, 1>& xs) {
        const auto [ids, groups] = sf::group_by(keys, xs);
        return sf::tuple(ids, sf::map(groups, [](auto g) { return hash_in_order(g); }));
      }).with(finest);
  const int count = by_device(device, 150'001, 9'001);
  const std::vector<int> xs = whole_numbers<int>(count, 0, 1'000);
  for_each_pattern<std::int64_t>(count, [&](std::vector<std::int64_t> keys) {
    // Keys that a table has taken come again after it is full.
    std::copy_n(keys.begin(), count / 8, keys.end() - count / 8);
    std::map<std::int64_t, std::uint32_t> hashes;
    for (int i = 0; i < count; ++i) hashes[keys[i]] = append_to_hash(hashes[keys[i]], xs[i]);
    const auto [ids, found] = program(device.upload(keys), device.upload(xs));
    CHECK(std::ranges::equal(ids.to_vector(), hashes, {}, {},
                             [](const auto& entry) { return entry.first; }));
    CHECK(std::ranges::equal(found.to_vector(), hashes, {}, {},
                             [](const auto& entry) { return entry.second; }));
  });
}
