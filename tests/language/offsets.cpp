// Offsets of every type, over their whole range, checked or not.
#include <numeric>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

using Sums = std::vector<std::int64_t>;

const auto& run_sums() {
  static const auto program =
      sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) { return sf::sum(xs, runs); });
  return program;
}

const auto& doubled_rows() {
  static const auto program = sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) {
    const auto all = sf::concat(sf::map(sf::split(xs, runs), [](auto row) { return row * 2; }));
    return sf::tuple(all, sf::sum(all));
  });
  return program;
}

/// Any number of ones, in four bytes.
sf::View<int, 1> ones(const sf::Buffer<int, 0>& one, std::int64_t count) {
  return one.device().view(one.data(), count).with_strides(0);
}

template <class T>
void check_top_of() {
  CAPTURE(sf::name_of(sf::type_of<T>));
  constexpr std::int64_t top = std::min<std::uint64_t>(std::numeric_limits<T>::max(), INT64_MAX);
  // For narrow unsigned types, a segment crosses the sign bit.
  const std::int64_t long_run = std::min<std::int64_t>(top - 50, 100'000);
  Sums lengths(40, 1);
  lengths.insert(lengths.end(), {long_run, 0, 5});
  std::vector<T> offsets{T(top - long_run - 45)};
  for (const std::int64_t length : lengths) offsets.push_back(T(offsets.back() + length));
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto one = device.upload(1);
    const auto given = device.upload(offsets);
    CHECK(run_sums()(device.segments(given), ones(one, top)).to_vector() == lengths);
    CHECK(run_sums()(device.segments_unchecked(given, top), ones(one, top)).to_vector() == lengths);

    const T longest = T(std::min(top, INT64_MAX / 2));
    CHECK(device.segments_from_lengths(device.upload({longest, longest})).element_count() ==
          2 * std::int64_t{longest});
  }
}

}  // namespace

TEST_CASE("offsets reach the top of their type", "[offsets]") {
  check_top_of<std::uint8_t>();
  check_top_of<std::uint64_t>();
  if (!runs_long()) return;
  check_top_of<std::int8_t>();
  check_top_of<std::int16_t>();
  check_top_of<std::uint16_t>();
  check_top_of<std::int32_t>();
  check_top_of<std::uint32_t>();
  check_top_of<std::int64_t>();
}

TEST_CASE("unchecked offsets that span too much are refused", "[offsets]") {
  constexpr std::uint64_t count = (std::uint64_t{1} << 42) + 1;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto one = device.upload(1);
    const auto offsets = device.upload<std::uint64_t>({0, count});
    CHECK_THROWS_WITH(
        run_sums()(device.segments_unchecked(offsets, count), ones(one, count)).to_vector(),
        mentions("span") && mentions("limit"));
  }
}

TEST_CASE("unsigned offsets cross the sign bit", "[offsets]") {
  constexpr std::int64_t count = 2'147'484'005;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto one = device.upload(1);
    const auto offsets = device.upload<std::uint32_t>({2'147'483'000, 2'147'484'000, count});
    for (const auto& runs : {device.segments(offsets), device.segments_unchecked(offsets, count)})
      CHECK(run_sums()(runs, ones(one, count)).to_vector() == Sums{1000, 5});

    const auto past = device.upload<std::uint64_t>({0, 2, 1ULL << 63});
    CHECK(run_sums()(device.segments_unchecked(past, 5), ones(one, 5)).to_vector() == Sums{2, 3});
    CHECK_THROWS_WITH(device.segments(past), mentions("9223372036854775808"));
    CHECK_THROWS_WITH(device.segments_from_lengths(past), mentions("9223372036854775808"));
  }
}

TEST_CASE("no offsets mean no segments", "[offsets]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto none = device.view<const int>(nullptr, 0);
    const auto xs = device.upload({1, 2, 3});
    for (const auto& runs : {device.segments(none), device.segments_unchecked(none, 3)}) {
      CHECK((runs.count() == 0 && runs.element_count() == 0));
      CHECK(run_sums()(runs, xs).to_vector().empty());
      const auto [all, total] = doubled_rows()(runs, xs);
      CHECK((all.size() == 0 && total.item() == 0));
    }
  }
}

TEST_CASE("offsets that cover part of an array give the same bits checked or not", "[offsets]") {
  const auto sums =
      sf::jit([](sf::Segments runs, sf::Array<float, 1> xs) { return sf::sum(xs, runs); });
  constexpr int count = 400'000;
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = std::sin(float(i));
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload(values);
    const auto offsets = device.upload({7001, 7004, 9000, 9000, 12'345, 110'000, 110'777});
    CHECK(sums(device.segments_unchecked(offsets, count), xs).to_vector() ==
          sums(device.segments(offsets), xs).to_vector());
  }
}

TEST_CASE("concat over unchecked offsets has its true length", "[offsets]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7, 8});
    const auto doubled = [&](const std::vector<int>& offsets) {
      const auto [all, total] =
          doubled_rows()(device.segments_unchecked(device.upload(offsets), 8), xs);
      std::vector<int> values = all.to_vector();
      CHECK(total.item() == std::accumulate(values.begin(), values.end(), 0));
      return values;
    };
    CHECK(doubled({2, 4, 6}) == std::vector{6, 8, 10, 12});
    CHECK(doubled({0, 1, 3}) == std::vector{2, 4, 6});
    CHECK(doubled({5, 5, 8}) == std::vector{12, 14, 16});
    CHECK(doubled({-1, 4, 9}) == std::vector{2, 4, 6, 8, 10, 12, 14, 16});
    CHECK(doubled({3, 3, 3}).empty());
    CHECK(doubled({3}).empty());

    CHECK_THROWS_WITH(doubled({0, 6, 2, 8}), mentions("concat") && mentions("decrease in row 1"));
    CHECK_THROWS_WITH(doubled({6, 2, 8}), mentions("decrease in row 0"));
    CHECK_THROWS_WITH(doubled({8, 4, 0}), mentions("decrease") && mentions("argument 1"));
  }
}

TEST_CASE("concat over unchecked offsets streams from any first offset", "[offsets]") {
  const auto shifted = sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) {
    return sf::concat(sf::map(sf::split(xs, runs), [](auto row) { return row - sf::max(row); }));
  });
  const auto values = whole_numbers<int>(6000, 0, 100);
  for (const sf::Device& device : devices()) {
    const auto xs = device.upload(values);
    for (const int first : {0, 1, 4}) {
      CAPTURE(device, first);
      const auto offsets = device.upload({first, 7, 7, 3000, 3001, 5990});
      const auto out = device.upload(std::vector(6000, 1));
      shifted.into(out)(device.segments_unchecked(offsets, 6000), xs);
      std::vector<int> expected = shifted(device.segments(offsets), xs).to_vector();
      expected.resize(6000, 1);
      CHECK(out.to_vector() == expected);
    }
  }
}

TEST_CASE("concat over unchecked offsets needs room only for what they span", "[offsets]") {
  const auto joined = sf::jit([](sf::Segments runs, sf::Array<int, 1> xs, sf::Array<int, 1> ys) {
    return sf::concat(sf::split(xs, runs)) + ys;
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7, 8});
    const auto runs = device.segments_unchecked(device.upload({2, 4, 5}), 8);
    const auto out = device.upload({0, 0, 0, 0});
    const auto add = [&](const sf::View<int, 1>& room, const std::vector<int>& ys) {
      joined.into(room)(runs, xs, device.upload(ys));
      return out.to_vector();
    };
    CHECK_THROWS_WITH(add(device.view(out.data(), 2), {10, 20, 30}), mentions("output 1"));
    CHECK(out.to_vector()[2] == 0);
    CHECK_THROWS_WITH(add(out, {10, 20}), mentions("disagree"));
    CHECK(add(out, {10, 20, 30}) == std::vector{13, 24, 35, 0});
  }
}
