// The heat equation on a plate. One kernel takes a Jacobi step and finds the largest change.
#include "check.hpp"

int main() {
  auto step = sf::jit([](sf::Array<double, 2> plate) {
    auto shifted = [&](int down, int right) {
      return sf::slice(sf::slice(plate, 1 + down, sf::length(plate) - 1 + down), 1 + right,
                       sf::length(plate, 1) - 1 + right, 1);
    };
    auto next = (shifted(-1, 0) + shifted(1, 0) + shifted(0, -1) + shifted(0, 1)) * 0.25;
    return sf::tuple(next, sf::max(sf::abs(next - shifted(0, 0)), sf::axes(0, 1)));
  });

  // With edges that warm evenly from left to right, the whole plate settles to that slope.
  constexpr std::size_t side = 12;
  std::vector<double> settled(side * side);
  std::vector<double> start(side * side);
  for (std::size_t i = 0; i < start.size(); ++i) {
    settled[i] = double(i % side);
    if (i / side % (side - 1) == 0 || i % side % (side - 1) == 0) start[i] = settled[i];
  }

  const sf::Device device = sf::Device::best();
  auto current = device.upload(start, side, side);
  auto next = device.upload(start, side, side);
  const auto change = device.empty<double>();
  int steps = 0;
  do {
    const auto interior =
        device.view(next.data() + side + 1, side - 2, side - 2).with_strides(side, 1);
    step.into(interior, change)(current);
    std::swap(current, next);
  } while (++steps < 10'000 && change.item() > 1e-7);
  std::cout << steps << " steps\n";
  check("temperatures", current.to_vector(), settled, 1e-5);
}
