// The forward layer of Backprop: 16 sums down the columns of a tall matrix, and a sigmoid of each.
#include "check.hpp"

int main() {
  auto forward = sf::jit([](sf::Array<float, 2> weights, sf::Array<float, 1> inputs) {
    auto products = sf::map(sf::slice(weights, 1, sf::length(weights)), inputs,
                            [](auto row, auto input) { return row * input; });
    // Row 0 holds the biases.
    return 1 / (1 + sf::exp(-sf::reduce(products, sf::add, weights[0])));
  });

  constexpr std::size_t count = 1 << 16;
  constexpr std::size_t hidden = 16;
  const auto weights = random_values<float>((count + 1) * hidden, -0.01, 0.01);
  const auto inputs = random_values<float>(count, 0, 1);
  std::vector<double> expected(weights.begin(), weights.begin() + hidden);
  for (std::size_t i = 0; i < count * hidden; ++i)
    expected[i % hidden] += double(weights[hidden + i]) * inputs[i / hidden];
  for (double& unit : expected) unit = 1 / (1 + std::exp(-unit));

  const sf::Device device = sf::Device::best();
  check("activations",
        forward(device.upload(weights, count + 1, hidden), device.upload(inputs)).to_vector(),
        expected, 1e-4);
}
