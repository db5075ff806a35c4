// The rules about bits and sizes: constants, contraction, float sums, determinism, 64-bit lengths.
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

/// The simulator gets less data: its card is tiny, so its chains of additions are as long.
template <class T>
const auto& row_sums() {
  static const auto program =
      sf::jit([](sf::Array<T, 2> rows) { return sf::segmented_reduce(rows, sf::add); });
  return program;
}

template <class T>
const auto& interleaved_sums() {
  static const auto program =
      sf::jit([](sf::Array<T, 3> xs) { return sf::reduce(xs, sf::axes(0, 2), sf::add); });
  return program;
}

template <class T>
const auto& ragged_sums() {
  static const auto program = sf::jit([](sf::Segments runs, sf::Array<T, 1> xs) {
    return sf::segmented_reduce(xs, runs, sf::add);
  });
  return program;
}

template <class T>
const auto& keyed_sums() {
  static const auto program = sf::jit([](sf::Array<int, 1> keys, sf::Array<T, 1> xs) {
    return sf::reduce_by_index(keys, xs, 2, sf::add);
  });
  return program;
}

/// Calls `check` with a function that sums `data` as two halves, or as two columns, in each way.
template <class T>
void for_each_sum(const sf::Device& device, const std::vector<T>& data, const auto& check) {
  const std::int64_t length = std::ssize(data) / 2;
  const auto xs = device.upload(data);
  const auto rows = device.view(xs.data(), 2, length);
  for (const sf::Strategy strategy : strategies) {
    CAPTURE(strategy);
    if (accepts(strategy, length)) check([&] { return row_sums<T>().with({strategy})(rows); });
  }
  const auto runs = device.segments(device.upload<std::int64_t>({0, length, 2 * length}));
  std::vector<int> alternating(data.size());
  for (std::size_t i = 0; i < data.size(); i += 2) alternating[i] = 1;
  const auto alternating_keys = device.upload(alternating);
  INFO("columns, then interleaved runs, then ragged, then keyed");
  check([&] { return row_sums<T>()(rows.with_strides(1, 2)); });
  check([&] { return interleaved_sums<T>()(device.view(xs.data(), length / 64, 2, 64)); });
  check([&] { return ragged_sums<T>()(runs, xs); });
  check([&] { return keyed_sums<T>()(alternating_keys, xs); });
}

}  // namespace

TEST_CASE("constants reach the kernel bit for bit", "[accuracy]") {
  const auto scaled_by = [](float factor) {
    return sf::jit([=](sf::Array<float, 1> xs) { return xs * factor; });
  };
  const float next = std::nextafter(1.0F, 2.0F);
  CHECK(scaled_by(1).text() != scaled_by(next).text());
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK(scaled_by(1)(device.upload({2.0F})).to_vector()[0] == 2);
    CHECK(scaled_by(next)(device.upload({2.0F})).to_vector()[0] == 2 * next);
  }
}

TEMPLATE_TEST_CASE("so do those at the ends of a format", "[accuracy]", float, double) {
  using Limits = std::numeric_limits<TestType>;
  const std::vector<TestType> constants = {
      0,   -TestType{0},     Limits::denorm_min(), -Limits::min(),      1 - Limits::epsilon(),
      1e9, Limits::lowest(), Limits::infinity(),   -Limits::quiet_NaN()};
  const auto pick = sf::jit([&](sf::Scalar<std::int64_t> count) {
    return sf::map(sf::iota(count), [&](auto index) {
      auto picked = sf::cast<TestType>(index);
      for (int i = 0; i < std::ssize(constants); ++i)
        picked = sf::select(index == i, constants[i], picked);
      return picked;
    });
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto result = device.empty<TestType>(std::ssize(constants));
    pick.into(result)(std::ssize(constants));
    CHECK(std::ranges::equal(std::as_bytes(std::span<const TestType>(result.to_vector())),
                             std::as_bytes(std::span(constants))));
  }
}

TEST_CASE("a recomputed product is never contracted", "[accuracy]") {
  const auto softmax = [](auto row) {
    const auto weights = sf::exp(row * 0.7F - sf::max(row * 0.7F));
    return weights / sf::sum(weights);
  };
  const auto regular = sf::jit([&](sf::Array<float, 2> rows) { return sf::map(rows, softmax); });
  const auto ragged = sf::jit([&](sf::Segments runs, sf::Array<float, 1> xs) {
    return sf::concat(sf::map(sf::split(xs, runs), softmax));
  });
  constexpr int length = 128;
  const std::vector<float> even(2 * length, 1.0F / length);
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload(std::vector<float>(2 * length, 3.1e10F));
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(strategy);
      CHECK(regular.with({strategy})(device.view(xs.data(), 2, length)).to_vector() == even);
    }
    CHECK(ragged(device.segments(device.upload({0, length, 2 * length})), xs).to_vector() == even);
  }
}

TEMPLATE_TEST_CASE("float sums do not drift", "[accuracy]", float, double) {
  constexpr double bound = sizeof(TestType) == 4 ? 1e-5 : 1e-12;
  constexpr auto term = static_cast<TestType>(0.1);
  for (const sf::Device& device : devices()) {
    for (const std::int64_t length : {4096, is_simulated(device) ? 1 << 19 : 1 << 23}) {
      CAPTURE(device, length);
      const long double exact = static_cast<long double>(term) * length;
      for_each_sum(device, std::vector<TestType>(2 * length, term), [&](const auto& run) {
        for (const TestType sum : run().to_vector()) CHECK(std::abs(sum - exact) <= bound * exact);
      });
    }
  }
}

TEST_CASE("column sums pass the last whole float", "[accuracy]") {
  const auto column_sums = sf::jit([](sf::Array<float, 2> rows) { return sf::sum(rows); });
  constexpr std::int64_t height = 40'000'000;
  for (const sf::Device& device : devices()) {
    if (is_simulated(device) && !runs_long()) continue;
    CAPTURE(device);
    const auto ones = device.upload(std::vector<float>(2 * height, 1), height, 2);
    CHECK(column_sums(ones).to_vector() == std::vector<float>{height, height});
  }
}

TEST_CASE("every run gives the same bits", "[accuracy]") {
  for (const sf::Device& device : devices()) {
    for (const std::int64_t length : {4096, is_simulated(device) ? 1 << 15 : 1 << 20}) {
      CAPTURE(device, length);
      for_each_sum(device, real_numbers<float>(2 * length, -1, 1), [](const auto& run) {
        const std::vector<float> first = run().to_vector();
        for (int again = 0; again < 3; ++again) CHECK(run().to_vector() == first);
      });
    }
  }
}

TEST_CASE("lengths pass 32 bits", "[accuracy]") {
  const auto last = sf::jit([](sf::Array<std::int64_t, 1> start, sf::Scalar<std::int64_t> count) {
    return sf::max(sf::iota(count) + start[0]);
  });
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 5;
  for (const sf::Device& device : devices()) {
    if (is_simulated(device) && !runs_long()) continue;
    CAPTURE(device);
    CHECK(last(device.upload<std::int64_t>({0}), count).item() == count - 1);
  }
}
