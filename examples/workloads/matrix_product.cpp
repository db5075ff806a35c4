// A matrix product as a reduction inside two maps. The products are never stored.
#include "check.hpp"

int main() {
  auto multiply = sf::jit([](sf::Array<float, 2> a, sf::Array<float, 2> b) {
    return sf::map(a, [&](auto row) {
      return sf::map(sf::transpose(b), [&](auto column) { return sf::sum(row * column); });
    });
  });

  constexpr std::size_t rows = 40;
  constexpr std::size_t depth = 150;
  constexpr std::size_t columns = 70;
  const auto a = random_values<float>(rows * depth, -1, 1);
  const auto b = random_values<float>(depth * columns, -1, 1);
  std::vector<double> expected(rows * columns);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k)
      expected[i] += double(a[i / columns * depth + k]) * b[k * columns + i % columns];
  }

  const sf::Device device = sf::Device::best();
  check("product",
        multiply(device.upload(a, rows, depth), device.upload(b, depth, columns)).to_vector(),
        expected, 1e-4);
}
