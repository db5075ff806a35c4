// The Mandelbrot set. Each point leaves its loop as soon as it has escaped.
#include "check.hpp"

constexpr int most_steps = 100;

int escape_time(double re, double im) {
  int steps = 0;
  for (double x = 0, y = 0; steps < most_steps && x * x + y * y <= 4; ++steps) {
    const double next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  return steps;
}

int main() {
  auto image = sf::jit([](sf::Array<double, 1> res, sf::Array<double, 1> ims) {
    return sf::map(ims, [&](auto im) {
      return sf::map(res, [&](auto re) {
        auto is_inside = [](auto state) {
          auto [steps, x, y] = state;
          return steps < most_steps && x * x + y * y <= 4;
        };
        auto step = [&](auto state) {
          auto [steps, x, y] = state;
          return sf::tuple(steps + 1, x * x - y * y + re, 2 * x * y + im);
        };
        return sf::get<0>(sf::loop(sf::tuple(0, 0.0, 0.0), is_inside, step));
      });
    });
  });

  const auto res = random_values<double>(70, -2, 0.5);
  const auto ims = random_values<double>(30, -1, 1);
  std::vector<int> expected;
  for (const double im : ims) {
    for (const double re : res) expected.push_back(escape_time(re, im));
  }
  const sf::Device device = sf::Device::best();
  check("steps", image(device.upload(res), device.upload(ims)).to_vector(), expected);
}
