// What each spelling of the typed language means. The reference answers, so no kernel compiles.
#include <list>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

const sf::Device& cpu() {
  static const sf::Device device = sf::Device::cpu();
  return device;
}

template <class Expected, class Actual>
void require_type(const Actual& /*value*/) {
  static_assert(std::is_same_v<Expected, Actual>);
}

}  // namespace

TEST_CASE("operators are their primitives", "[syntax]") {
  const auto program = sf::jit([](sf::Scalar<int> a, sf::Scalar<int> b) {
    auto c = a;
    ((((c += b) -= 1) *= 4) /= 2) %= 25;
    ((((c <<= 3) >>= 1) |= 3) &= 30) ^= 1;
    return sf::tuple(
        sf::stack(a + b, a - b, a * b, a / b, a % b, a & b, a | b, a ^ b, a << b, a >> 1, -a, +a,
                  ~a, 20 - a, c, sf::popcount(a), sf::abs(b - a), sf::clamp(a, 0, 9)),
        sf::stack(a == b, a != b, a<b, a <= 13, a> b, a >= 14, 13 >= a, a > 0 && b > 5,
                  a > 0 || b > 5, !(a > 0)));
  });
  const Reference answers(program, 13, 5);
  CHECK(answers[0] == Numbers{18, 8, 65, 2, 3, 5, 13, 8, 416, 6, -13, 13, -14, 7, 7, 3, 8, 9});
  CHECK(answers[1] == Numbers{0, 1, 0, 1, 1, 0, 1, 0, 1, 0});
}

TEST_CASE("functions are their primitives, and are found by argument", "[syntax]") {
  const auto formulas = [](auto x) {
    using namespace std;  // NOLINT(google-build-using-namespace): one formula for host and device
    return std::array{sqrt(x), floor(x), ceil(x), trunc(-x), round(x),    exp(x),
                      exp2(x), expm1(x), log(x),  log2(x),   log1p(x),    sin(x),
                      cos(x),  tanh(x),  erf(x),  pow(x, 3), atan2(x, 2), fma(x, 2, 3)};
  };
  const auto program = sf::jit([&](sf::Scalar<double> x) {
    return sf::tuple(sf::stack(formulas(x)), sf::isnan(sf::log(-x)),
                     sf::bit_cast<std::uint64_t>(x));
  });
  const Reference answers(program, 1.75);
  const auto expected = formulas(1.75);
  for (std::size_t i = 0; i < expected.size(); ++i)
    CHECK(is_near(answers[0][i], expected[i], 1e-14));
  CHECK(answers[1] == Numbers{1});
  CHECK(answers[2] == Numbers{0x3ffc000000000000});
}

TEST_CASE("a literal takes the traced type, or keeps its own", "[syntax]") {
  const auto program = sf::jit([](sf::Array<float, 1> xs, sf::Scalar<std::uint8_t> byte) {
    require_type<sf::Array<float, 1>>(xs * 0.1);
    require_type<sf::Scalar<std::uint8_t>>(byte + 200);
    require_type<sf::Array<int, 1>>(sf::select(xs > 1, 1, 0));
    require_type<sf::Array<double, 1>>(sf::map(xs, [](auto) { return 0.1; }));
    sf::Tuple<sf::Scalar<float>, sf::Scalar<int>> pair = sf::tuple(0.1, 2);
    sf::get<1>(pair) += 1;
    return sf::tuple(xs * 0.1, byte + 200, sf::map(xs, [](auto) { return 0.1; }), pair, 7);
  });
  const Reference answers(program, cpu().upload({3.0F}), 100);
  CHECK(answers[0] == Numbers{3.0F * 0.1F});
  CHECK(answers[1] == Numbers{44});
  CHECK(answers[2] == Numbers{0.1});
  CHECK(answers[3] == Numbers{0.1F});
  CHECK(answers[4] == Numbers{3});
  CHECK(answers[5] == Numbers{7});
}

TEST_CASE("named reductions have safe types", "[syntax]") {
  const auto program = sf::jit([](sf::Array<std::uint8_t, 1> bytes) {
    require_type<sf::Scalar<std::uint64_t>>(sf::sum(bytes));
    require_type<sf::Scalar<std::int64_t>>(sf::product(sf::cast<short>(bytes)));
    require_type<sf::Scalar<std::int64_t>>(sf::sum(bytes > 0));
    require_type<sf::Scalar<std::uint8_t>>(sf::max(bytes));
    require_type<sf::Scalar<sf::Half>>(sf::variance(sf::cast<sf::Half>(bytes)));
    require_type<sf::Scalar<double>>(sf::logsumexp(bytes));
    return sf::tuple(sf::product(bytes), sf::mean(bytes), sf::any(bytes > 200),
                     sf::all(bytes > 200));
  });
  const Reference answers(program, cpu().upload<std::uint8_t>({200, 255}));
  CHECK(answers[0] == Numbers{51'000});
  CHECK(answers[1] == Numbers{227.5});
  CHECK(answers[2] == Numbers{1});
  CHECK(answers[3] == Numbers{0});
}

TEST_CASE("tuples nest, and an array of them is a tuple of arrays", "[syntax]") {
  const auto program = sf::jit([](sf::Array<int, 1> xs, sf::Array<float, 1> ys) {
    const auto items =
        sf::map(xs, ys, [](auto x, auto y) { return sf::tuple(x, std::pair(y, 1)); });
    const auto [firsts, rest] = items;
    const auto doubled = sf::map(rest, [](auto pair) { return sf::add(pair, pair); });
    const auto chosen = sf::select(firsts > 1, rest, sf::tuple(-1, -2));
    return sf::tuple(sf::reduce(doubled, sf::add), chosen, items[1],
                     sf::cast<double>(sf::sum(rest)));
  });
  const Reference answers(program, cpu().upload({1, 2}), cpu().upload({0.5F, 4.0F}));
  const std::vector<Numbers> expected{{9}, {4}, {-1, 4}, {-2, 1}, {2}, {4}, {1}, {4.5}, {2}};
  for (std::size_t result = 0; result < expected.size(); ++result)
    CHECK(answers[result] == expected[result]);
}

TEST_CASE("arrays reshape", "[syntax]") {
  const auto program = sf::jit([](sf::Array<int, 2> m, sf::Scalar<int> one) {
    return sf::tuple(sf::transpose(m), sf::slice(m, one, 3, 1), sf::slice(sf::flatten(m), 4, 2),
                     m[one], m[1][2], m[0][2 - sf::iota(3)], sf::broadcast(m[0], 2, 1),
                     sf::transpose(sf::stack(m, m * 10), 2, 0, 1)[2], sf::stack(std::list{5, 6}),
                     sf::stack(sf::length(m), sf::length(m, -1)));
  });
  const Reference answers(program, cpu().upload({1, 2, 3, 4, 5, 6}, 2, 3), 1);
  const std::vector<Numbers> expected{
      {1, 4, 2, 5, 3, 6}, {2, 3, 5, 6},   {},     {4, 5, 6}, {6}, {3, 2, 1},
      {1, 1, 2, 2, 3, 3}, {3, 6, 30, 60}, {5, 6}, {2, 3}};
  for (std::size_t result = 0; result < expected.size(); ++result) {
    CAPTURE(result);
    CHECK(answers[result] == expected[result]);
  }
}

TEST_CASE("one monoid serves several element types", "[syntax]") {
  const auto program = sf::jit([](sf::Array<int, 1> xs) {
    return sf::tuple(
        sf::get<0>(sf::reduce(sf::tuple(sf::cast<std::uint8_t>(xs), std::uint8_t{10}), digits)),
        sf::get<0>(sf::reduce(sf::tuple(sf::cast<double>(xs) / 2, 10.0), digits)),
        sf::get<0>(digits(sf::tuple(xs[0], 10), sf::tuple(2, 10))));
  });
  const Reference answers(program, cpu().upload({4, 0, 9, 7}));
  CHECK(answers[0] == Numbers{4097 % 256});
  CHECK(answers[1] == Numbers{2048.5});
  CHECK(answers[2] == Numbers{42});
}

TEST_CASE("a program can be traced while another is", "[syntax]") {
  const auto outer = sf::jit([](sf::Scalar<int> x) {
    const auto inner = sf::jit([] { return sf::sum(sf::iota(4)); });
    return x + static_cast<int>(Reference(inner)[0][0]);
  });
  CHECK(Reference(outer, 1)[0] == Numbers{7});
}

TEST_CASE("a chain of 100,000 operations is traced and interpreted, and too long for a kernel",
          "[syntax]") {
  constexpr int steps = 50'000;
  const auto program = sf::jit([](sf::Array<unsigned, 1> xs) {
    return sf::sum(sf::map(xs, [](auto x) {
      for (int step = 0; step < steps; ++step) x = x * 3 + step;
      return x;
    }));
  });
  unsigned expected = 1;
  for (int step = 0; step < steps; ++step) expected = expected * 3 + step;
  CHECK(Reference(program, cpu().upload({1U}))[0] == Numbers{static_cast<long double>(expected)});
  for (const sf::Device& device : devices())
    CHECK_THROWS_WITH(program.explain(device.empty<unsigned>(1000)), mentions("limit is 25000"));
}
