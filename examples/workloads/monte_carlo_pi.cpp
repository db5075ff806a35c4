// Pi from the share of stored random points that fall inside a circle.
#include <numbers>

#include "check.hpp"

int main() {
  auto estimate = sf::jit([](sf::Array<float, 2> points) {
    return 4 * sf::mean(sf::map(points, [](auto p) { return p[0] * p[0] + p[1] * p[1] < 1; }));
  });

  constexpr std::size_t count = 1 << 19;
  const auto points = sf::Device::best().upload(random_values<float>(2 * count, -1, 1), count, 2);
  check("pi", estimate(points).item(), std::numbers::pi, 0.003);
}
