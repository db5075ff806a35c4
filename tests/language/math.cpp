// The math functions that are library code, against the C library in `long double`.
#include <numbers>
#include <string>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

struct Function {
  std::string name;
  long double (*exact)(long double, long double);
};

#define OF_ONE(f)                                                           \
  {                                                                         \
#f, [](long double x, long double) -> long double { return std::f(x); } \
  }
#define OF_TWO(f)                                                                \
  {                                                                              \
#f, [](long double x, long double y) -> long double { return std::f(x, y); } \
  }

/// In the order of `all_functions`.
const std::vector<Function>& functions() {
  static const std::vector<Function> all{
      OF_ONE(tan),   OF_ONE(sinh),     OF_ONE(cosh),  OF_ONE(asin),    OF_ONE(acos),
      OF_ONE(atan),  OF_ONE(asinh),    OF_ONE(acosh), OF_ONE(atanh),   OF_ONE(log10),
      OF_TWO(hypot), OF_TWO(copysign), OF_ONE(isinf), OF_ONE(isfinite)};
  return all;
}

template <class T>
auto all_functions() {
  return sf::jit([](sf::Array<T, 1> x, sf::Array<T, 1> y) {
    return sf::tuple(sf::tan(x), sf::sinh(x), sf::cosh(x), sf::asin(x), sf::acos(x), sf::atan(x),
                     sf::asinh(x), sf::acosh(x), sf::atanh(x), sf::log10(x), sf::hypot(x, y),
                     sf::copysign(x, y), sf::isinf(x), sf::isfinite(x));
  });
}

/// Every pair of special values, then both sides of each change of formula, then every size.
template <class T>
std::pair<std::vector<T>, std::vector<T>> arguments() {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> special{0,
                               Limits::denorm_min(),
                               Limits::min(),
                               1,
                               Limits::max() / 2,
                               Limits::max(),
                               Limits::infinity(),
                               Limits::quiet_NaN()};
  std::vector<T> xs;
  std::vector<T> ys;
  const auto add = [&](T x, T y) {
    xs.insert(xs.end(), {x, -x});
    ys.insert(ys.end(), {-y, y});
  };
  for (const T x : special) {
    for (const T y : special) add(x, y);
  }
  const T overflow = std::log(Limits::max());
  for (const T edge : {T(1), T(std::numbers::pi / 2), std::numbers::sqrt2_v<T>, T(88), T(709),
                       T(0x1p60), overflow, overflow + T(0.69)}) {
    for (const T side : {T(0), Limits::infinity()}) add(std::nextafter(edge, side), edge);
  }
  const int count = runs_long() ? 100'000 : 200;
  const auto near = uniform(count, 0, 3, 1);
  const auto exponents =
      uniform(count, Limits::min_exponent - Limits::digits, Limits::max_exponent, 2);
  for (int i = 0; i < count; ++i) {
    add(T(near[i]), T(near[count - 1 - i]));
    add(T(std::exp2(exponents[i])), T(std::exp2(exponents[i]) * near[i]));
    add(T(near[i] * overflow / 3), 1);
  }
  return {xs, ys};
}

template <class T>
long double ulps(long double actual, long double exact) {
  const auto rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded) || exact == 0) return is_near(actual, rounded) ? 0 : inf;
  const int exponent = std::max(std::ilogb(exact), std::numeric_limits<T>::min_exponent - 1);
  const long double place = std::ldexp(1.0L, exponent + 1 - std::numeric_limits<T>::digits);
  return std::isnan(actual) ? inf : std::abs(actual - exact) / place;
}

}  // namespace

TEMPLATE_TEST_CASE("library math is accurate over the whole range", "[math]", float, double) {
  const auto program = all_functions<TestType>();
  auto [xs, ys] = arguments<TestType>();
  const std::size_t first_power = xs.size();
  for (int power = 0; power <= (sizeof(TestType) == 4 ? 10 : 22); ++power) {
    xs.push_back(static_cast<TestType>(std::pow(10.0L, power)));
    ys.push_back(1);
  }
  for (const sf::Device& device : devices()) {
    const auto x = device.upload(xs);
    const auto y = device.upload(ys);
    const auto results = program.handle()({x.handle(), y.handle()});
    for (std::size_t f = 0; f < functions().size(); ++f) {
      const Function& function = functions()[f];
      const Numbers actual = numbers_of(results[f].view);
      std::pair<long double, std::size_t> worst;
      for (std::size_t i = 0; i < xs.size(); ++i)
        worst = std::max(worst, {ulps<TestType>(actual[i], function.exact(xs[i], ys[i])), i});
      CAPTURE(device, function.name, xs[worst.second], ys[worst.second]);
      CHECK(worst.first <= 6);
      for (std::size_t i = first_power; function.name == "log10" && i < xs.size(); ++i)
        CHECK(actual[i] == i - first_power);
    }
  }
}

TEST_CASE("library math takes the types that the primitives do", "[math]") {
  const auto program = sf::jit([](sf::Array<sf::Half, 1> xs, sf::Array<int, 1> ns) {
    return sf::tuple(sf::hypot(xs, 40000), sf::copysign(2, xs), sf::isinf(xs), sf::isfinite(ns));
  });
  const sf::Device cpu = sf::Device::cpu();
  const Reference results(program, cpu.upload({sf::Half(30000), sf::Half(-0.0), sf::Half(1e9)}),
                          cpu.upload({INT32_MAX}));
  CHECK(results[0] == Numbers{49984, 40000, inf});
  CHECK(results[1] == Numbers{2, -2, 2});
  CHECK(results[2] == Numbers{0, 0, 1});
  CHECK(results[3] == Numbers{1});
  CHECK_THROWS_WITH(sf::jit([](sf::Array<int, 1> ns) { return sf::log10(ns); }),
                    mentions("log10 does not take i32"));
}
