// The bits of `reproducible_sum`, on data whose plain sum depends on the order.
#include <algorithm>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <random>

#include "tests/language/every_way.hpp"

namespace {

using namespace sf::test;

template <class T>
using Limits = std::numeric_limits<T>;

/// Holds any sum of doubles exactly.
using Exact = boost::multiprecision::number<boost::multiprecision::cpp_bin_float<700>>;

/// Of both signs, with exponents from `low` to `high`.
template <class T>
Numbers spread(std::int64_t count, int low, int high, std::uint64_t seed) {
  const std::vector<int> exponents = whole_numbers<int>(count, low, high, seed);
  Numbers numbers;
  for (const double fraction : uniform(count, -1, 1, seed + 1))
    numbers.push_back(static_cast<T>(std::ldexp(fraction, exponents[numbers.size()])));
  return numbers;
}

Numbers with(Numbers numbers, const Numbers& more) {
  numbers.insert(numbers.end(), more.begin(), more.end());
  return numbers;
}

/// Large elements that cancel, so that the result shows exactly which small ones were dropped.
template <class T>
Numbers cancelling(int low, int high, std::uint64_t seed) {
  Numbers large = spread<T>(50, high - 2, high, seed);
  for (const long double number : Numbers(large)) large.push_back(-number);
  return with(large, spread<T>(200, low, low + 30, seed));
}

template <class T>
std::vector<Numbers> hard_multisets() {
  constexpr int least = Limits<T>::min_exponent - Limits<T>::digits;
  constexpr int most = Limits<T>::max_exponent;
  std::vector<Numbers> all{spread<T>(300, least, most - 10, 1),
                           spread<T>(300, least, least + 40, 2)};
  // The largest exponent passes every place in a bin, and the window's edge cuts through the rest.
  for (int top = 0; top < 90; top += 3) {
    all.push_back(spread<T>(300, top - 100, top, top));
    all.push_back(cancelling<T>(top - (sizeof(T) == 4 ? 95 : 110), top, top));
  }
  return all;
}

template <class T>
void check_every_way() {
  const EveryWay ways(
      T(), [](auto xs, auto reduce) { return sf::tuple(reduce(xs, sf::reproducible_sum)); });
  const auto flat = sf::jit([](sf::Array<T, 1> xs) { return sf::reproducible_sum(xs); });

  std::mt19937 engine(1);  // NOLINT(cert-msc51-cpp)
  std::vector<Case> cases;
  const auto add_orders = [&](Numbers elements, long double sum) {
    elements.resize(300);
    std::ranges::sort(elements, {}, [](long double x) { return std::isnan(x) ? 0 : std::abs(x); });
    cases.push_back({elements, {{0, sum}}});
    std::ranges::reverse(elements);
    cases.push_back({elements, {{0, sum}}});
    std::ranges::shuffle(elements, engine);
    cases.push_back({elements, {{0, sum}}});
  };
  for (const Numbers& elements : hard_multisets<T>()) {
    const auto values = sf::Device::cpu().upload(std::vector<T>(elements.begin(), elements.end()));
    const long double sum = Reference(flat, values)[0][0];
    Exact exact = 0;
    long double largest = 0;
    for (const long double element : elements) {
      exact += element;
      largest = std::max(largest, std::abs(element));
    }
    const long double dropped = 300 * largest * (sizeof(T) == 4 ? 0x1p-63 : 0x1p-88);
    CHECK(is_near(sum, static_cast<long double>(exact),
                  dropped + std::abs(sum) * Limits<T>::epsilon() / 2));
    add_orders(elements, sum);
  }

  const long double huge = Limits<T>::max();
  const long double tiny = Limits<T>::denorm_min();
  add_orders({huge, huge, huge, -huge, -huge}, huge);
  add_orders({huge, huge}, inf);
  add_orders({-huge, -huge, inf}, inf);
  add_orders({huge, huge, -inf, -inf}, -inf);
  add_orders({inf, -inf, 1}, no_number);
  add_orders({no_number, inf, huge}, no_number);
  add_orders({tiny, 3 * tiny, -2 * tiny, 7 * tiny}, 9 * tiny);
  add_orders({Limits<T>::min(), -tiny}, Limits<T>::min() - tiny);
  add_orders({0x1p40, 0.1F, -0x1p40}, 0.1F);
  add_orders(Numbers(300, -0.0L), 0);
  for (const sf::Device& device : devices()) ways.check(device, cases);
}

}  // namespace

TEST_CASE("a reproducible sum has the same bits in every order and way", "[reproducible]") {
  check_every_way<float>();
  check_every_way<double>();
}

TEST_CASE("a reproducible sum carries, and takes filters, halves and initial values",
          "[reproducible]") {
  const auto program = sf::jit([](sf::Array<float, 1> xs) {
    return sf::tuple(sf::reproducible_sum(xs), sf::reduce(xs, sf::reproducible_sum, 0x1p-20F),
                     sf::reproducible_sum(xs[xs < 0]),
                     sf::reproducible_sum(sf::cast<sf::Half>(xs / xs * 0x1p-10F)));
  });
  // The largest of its bin, so that 2^20 of them pass 64 bits.
  constexpr float edge = 0x1.fffffep0F;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const std::size_t count = by_device(device, 1 << 21, 1 << 12);
    std::vector<float> xs(2 * count, edge);
    std::fill_n(xs.begin(), count, -edge);
    const auto [all, from_initial, negative, halves] = program(device.upload(xs));
    CHECK(is_near(all.item(), 0));
    CHECK(from_initial.item() == 0x1p-20F);
    CHECK(negative.item() == -edge * float(count));
    CHECK(halves.item() == float(count) / 512);
  }
}
