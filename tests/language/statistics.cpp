// Inputs on which a plain mean, variance or product fails, and the longest chains and counts.
// semantics.cpp runs generated ones in every way.
#include <numeric>

#include "tests/language/exact_statistics.hpp"

namespace {

using namespace sf::test;

template <class T>
std::vector<T> in_turn(std::int64_t count, T even, T odd) {
  std::vector<T> values(count, even);
  for (std::int64_t at = 1; at < count; at += 2) values[at] = odd;
  return values;
}

template <class T>
std::vector<T> one_of_two(std::int64_t count, T low) {
  std::vector<T> values = whole_numbers<T>(count, 0, 1);
  for (T& value : values) value += low;
  return values;
}

template <class T>
bool is_variance_of(long double actual, const std::vector<T>& values) {
  const auto wanted = exact_case({sf::type_of<T>, 0}, {values.begin(), values.end()}).expected[1];
  return is_near(actual, wanted.value, wanted.tolerance);
}

}  // namespace

TEST_CASE("statistics neither overflow on the way nor lose a small spread", "[statistics]") {
  const auto of_floats = sf::jit([](sf::Array<float, 1> xs) {
    return sf::tuple(sf::mean(xs), sf::variance(xs), sf::product(xs));
  });
  const auto of_integers = sf::jit([](sf::Array<std::int64_t, 1> xs) { return sf::variance(xs); });
  const auto by_key = sf::jit([](sf::Array<int, 1> keys, sf::Array<double, 1> xs) {
    return sf::reduce_by_index(keys, xs, 1, sf::variance);
  });
  const std::vector<float> floats = one_of_two(100, 1e7F);
  const std::vector<double> doubles = one_of_two(2000, 4e15);
  std::vector<float> counting(64);
  std::iota(counting.begin(), counting.end(), 0.0F);
  constexpr std::int64_t time = 1'700'000'000'000'000'000;

  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto run = [&](const std::vector<float>& xs) {
      const auto [mean, variance, product] = of_floats(device.upload(xs));
      return std::array{mean.item(), variance.item(), product.item()};
    };
    CHECK(is_variance_of(run(floats)[1], floats));
    CHECK(run(std::vector(4, 3e38F))[0] == 3e38F);
    CHECK(is_near(run(in_turn(1000, 7 * 0x1p63F, 9 * 0x1p63F))[1], 0x1p126, 0x1p126 * 1e-4));
    CHECK(run(counting)[2] == 0);
    const auto keyed = by_key(device.upload(std::vector<int>(2000)), device.upload(doubles));
    CHECK(is_variance_of(keyed.to_vector()[0], doubles));
    const auto times = device.upload({time, time + 10, time + 20, time + 30, time + 40});
    CHECK(is_near(of_integers(times).item(), 200, 200e-10));
  }
}

TEST_CASE("an initial value meets the state before that is rounded", "[statistics]") {
  const auto program = sf::jit([](sf::Array<float, 1> xs, sf::Scalar<float> initial) {
    const auto large = sf::cast<sf::Half>(sf::minimum(xs, 32768));
    return sf::tuple(sf::reduce(xs, sf::product, initial), sf::reduce(xs, sf::product, 0),
                     sf::cast<float>(sf::reduce(large, sf::sum, -32768)));
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto [product, zero, sum] = program(device.upload({0x1p100F, 0x1p100F}), 0x1p-140F);
    CHECK(product.item() == 0x1p60F);
    CHECK(zero.item() == 0);
    CHECK(sum.item() == 32768);
  }
}

TEST_CASE("only a monoid that is declared commutative, or exact, is reordered", "[statistics]") {
  const auto times = [](auto a, auto b) { return a * b; };
  const auto with = [](auto element, auto monoid) {
    return sf::jit([=](sf::Array<decltype(element), 1> xs) { return sf::reduce(xs, monoid); });
  };
  const auto is_reordered = [&](auto element, auto monoid) {
    const auto xs = sf::Device::cpu().empty<decltype(element)>(100);
    return with(element, monoid).explain(xs).stages[0].commutative;
  };
  CHECK(is_reordered(1, sf::monoid(1, times)));
  CHECK(is_reordered(1.0F, sf::monoid(1.0F, times, sf::commutative)));
  CHECK(is_reordered(1.0F, sf::monoid(0.0F, sf::maximum)));
  CHECK_FALSE(is_reordered(1.0, sf::monoid(0.0, sf::add)));
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload(in_turn(20'000, 2.0F, 0.5F));
    CHECK(with(1.0F, sf::monoid(1.0F, times))(xs).item() == 1);
  }
}

TEST_CASE("a sum of -0 has the sign of its identity, unrolled or in a loop", "[statistics]") {
  const auto program = sf::jit([](sf::Array<double, 1> xs) {
    const auto from_minus = sf::monoid(-0.0, sf::add, sf::commutative);
    return sf::map(sf::iota(1), [&](auto i) {
      const auto pair = sf::stack(xs[i], xs[i + 1]);
      const auto rest = sf::slice(xs, i, sf::length(xs) - i);
      return sf::stack(sf::sum(pair), sf::sum(rest), sf::reduce(pair, from_minus),
                       sf::reduce(rest, from_minus));
    });
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const std::vector<double> sums = program(device.upload(std::vector(3, -0.0))).to_vector();
    for (std::size_t at = 0; at < 4; ++at) CHECK(is_near(sums.at(at), at < 2 ? 0.0 : -0.0));
  }
}

TEMPLATE_TEST_CASE("the variance does not drift where elements are combined one by one",
                   "[statistics]", float, double, std::int64_t) {
  // A range that depends on the index is one sequential loop.
  const auto program = sf::jit([](sf::Array<TestType, 1> xs) {
    return sf::map(sf::iota(1),
                   [&](auto i) { return sf::variance(sf::slice(xs, i, sf::length(xs) - i)); });
  });
  constexpr std::int64_t length = 1 << 24;
  constexpr int digits = std::numeric_limits<TestType>::digits;
  constexpr long double bound = sizeof(TestType) == 4 ? 1e-4 : 1e-10;
  const auto far = static_cast<TestType>(std::ldexp(1.9L, digits - 1));
  const auto check = [&](const std::vector<TestType>& xs, long double share, long double gap) {
    const long double wanted = share * (1 - share) * gap * gap;
    const long double actual = program(sf::Device::cpu().upload(xs)).to_vector()[0];
    CHECK(std::abs(actual - wanted) <= bound * wanted);
  };

  std::vector<TestType> xs(length, far);
  xs[0] = far + 1;
  check(xs, 1.0L / length, 1);
  std::fill_n(xs.begin(), length / 4, far + 1);
  check(xs, 0.25, 1);
  const auto odd = static_cast<TestType>(123'456'789.1);
  check(in_turn<TestType>(length, 0, odd), 0.5, odd);
}

TEST_CASE("the mean of integers passes the range of their sum", "[statistics]") {
  const auto mean = sf::jit([](sf::Array<std::uint32_t, 1> xs) { return sf::mean(xs); });
  constexpr std::uint32_t largest = std::numeric_limits<std::uint32_t>::max();
  const auto one = sf::Device::cpu().upload({largest});
  const auto many = sf::Device::cpu().view(one.data(), (std::int64_t{1} << 32) + 7).with_strides(0);
  CHECK(is_near(mean(many).item(), largest, 1e-15 * largest));
}
