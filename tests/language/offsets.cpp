// Offsets of every type, over their whole range, checked or not.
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

TEST_CASE("concat needs unchecked offsets to cover their elements", "[offsets]") {
  const auto length = sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) {
    return sf::length(sf::concat(sf::split(xs, runs)));
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7, 8});
    const auto doubled = [&](const std::vector<int>& offsets) {
      const auto given = device.upload(offsets);
      return std::get<0>(doubled_rows()(device.segments_unchecked(given, 8), xs)).to_vector();
    };
    const auto refusal = mentions("concat: the unchecked offsets");
    for (const auto& offsets : std::vector<std::vector<int>>{
             {2, 4, 6}, {0, 4, 6}, {2, 4, 8}, {0, 6, 2, 8}, {8, 0}, {0}}) {
      CAPTURE(offsets);
      CHECK_THROWS_WITH(doubled(offsets), refusal);
    }
    // They decrease once, on either side of the edge between two shares of the check.
    for (const int position : {8191, 8192, 8193}) {
      std::vector<int> offsets(9000, 8);
      offsets[0] = 0;
      offsets[position] = 7;
      CHECK_THROWS_WITH(doubled(offsets), refusal);
    }
    CHECK(doubled({-1, 4, 9}) == std::vector{2, 4, 6, 8, 10, 12, 14, 16});

    const auto part = device.upload({2, 4, 6});
    CHECK_THROWS_WITH(length(device.segments_unchecked(part, 8), xs).item(), refusal);
    const auto [all, total] = doubled_rows()(device.segments(part), xs);
    CHECK((all.to_vector() == std::vector{6, 8, 10, 12} && total.item() == 36));
  }
}
