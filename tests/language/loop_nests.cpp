// Reductions at every position of a loop nest over a[k][j][i] (Xu et al., PMAM 2014), with every
// OpenACC operator on int, float and double. One program holds all the operators of one position.
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

constexpr int largest = 1000;

/// No initial value is an identity. Rare values decide the products, bits and truths, so that these
/// stay exact and still differ from one result to the next.
template <class T, class Reduce>
auto arithmetic(const sf::Array<T, 3>& a, const Reduce& reduce) {
  const auto factors = sf::select(a == 7, 2, sf::select(a < 0, -1, 1));
  return sf::tuple(reduce(a, sf::add, 3), reduce(sf::cast<T>(factors), sf::multiply, 3),
                   reduce(a, sf::minimum, 5), reduce(a, sf::maximum, -5),
                   reduce(a != 8, sf::logical_and, true), reduce(a == 9, sf::logical_or, false));
}

template <class Reduce>
auto all_operators(const Reduce& reduce) {
  return sf::jit([&](sf::Array<int, 3> a, sf::Array<float, 3> b, sf::Array<double, 3> c) {
    const auto bit = sf::select(a > largest - 20, 1 << a, 0);
    return sf::tuple(arithmetic(a, reduce), arithmetic(b, reduce), arithmetic(c, reduce),
                     reduce(~bit, sf::bit_and, -2), reduce(bit, sf::bit_or, 1),
                     reduce(a, sf::bit_xor, 6));
  });
}

template <std::size_t Count>
auto over(sf::Axes<Count> axes) {
  return all_operators([=](auto a, auto op, auto start) { return sf::reduce(a, axes, op, start); });
}

/// A short run tries only the shape whose axis `long_axis` is the long one.
void check_position(const auto& program, int long_axis) {
  const std::array<int, 3> shapes[] = {{301, 2, 32}, {2, 301, 32}, {2, 32, 301}, {17, 33, 64}};
  for (const sf::Device& device : devices()) {
    for (int shape = 0; shape < std::ssize(shapes); ++shape) {
      if (shape != long_axis && !runs_long()) continue;
      const int k = shapes[shape][0];
      const int j = shapes[shape][1];
      const int i = shapes[shape][2];
      CAPTURE(device, k, j, i);
      const auto fill = [&]<class T>(T seed) {
        return device.upload(whole_numbers<T>(k * j * i, -largest, largest, seed), k, j, i);
      };
      CHECK(difference(program, fill(1), fill(2.0F), fill(3.0)) == "");
    }
  }
}

}  // namespace

TEST_CASE("axes are the ones named", "[nests]") {
  const auto sums = sf::jit([](sf::Array<int, 3> a) {
    return sf::tuple(sf::sum(a), sf::sum(a, sf::axes(1)), sf::sum(a, sf::axes(-1)),
                     sf::sum(a, sf::axes(0, 1)), sf::sum(a, sf::axes(1, 2)),
                     sf::sum(a, sf::axes(0, 2)),
                     sf::get<0>(sf::reduce(sf::tuple(a, a * 0 + 10), sf::axes(2, 0), digits)));
  });
  const Reference answers(sums, sf::Device::cpu().upload({1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2));
  CHECK(answers[0] == Numbers{6, 8, 10, 12});
  CHECK(answers[1] == Numbers{4, 6, 12, 14});
  CHECK(answers[2] == Numbers{3, 7, 11, 15});
  CHECK(answers[3] == Numbers{16, 20});
  CHECK(answers[4] == Numbers{10, 26});
  CHECK(answers[5] == Numbers{14, 22});
  CHECK(answers[6] == Numbers{1256, 3478});
}

TEST_CASE("every operator reduces every position of a loop nest", "[nests]") {
  SECTION("k") { check_position(over(sf::axes(0)), 0); }
  SECTION("j") { check_position(over(sf::axes(1)), 1); }
  SECTION("i") { check_position(over(sf::axes(2)), 2); }
  SECTION("k and j") { check_position(over(sf::axes(0, 1)), 1); }
  SECTION("j and i") { check_position(over(sf::axes(1, 2)), 0); }
  SECTION("k and i") { check_position(over(sf::axes(0, 2)), 2); }
  SECTION("all three") { check_position(over(sf::axes(0, 1, 2)), 0); }
  SECTION("flat") {
    const auto flat = [](auto a, auto op, auto start) {
      return sf::reduce(sf::flatten(sf::flatten(a)), op, start);
    };
    check_position(all_operators(flat), 0);
  }
}
