// Softmax over the rows of a matrix, and over ragged rows, from one definition.
#include "check.hpp"

std::vector<double> expected_softmax(const std::vector<float>& xs,
                                     const std::vector<int>& offsets) {
  std::vector<double> weights(xs.size());
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    double total = 0;
    for (int i = offsets[row]; i < offsets[row + 1]; ++i)
      total += weights[i] = std::exp(double(xs[i]));
    for (int i = offsets[row]; i < offsets[row + 1]; ++i) weights[i] /= total;
  }
  return weights;
}

int main() {
  auto softmax = [](auto row) {
    auto weights = sf::exp(row - sf::max(row));
    return weights / sf::sum(weights);
  };
  auto regular = sf::jit([&](sf::Array<float, 2> rows) { return sf::map(rows, softmax); });
  auto ragged = sf::jit([&](sf::Segments rows, sf::Array<float, 1> xs) {
    return sf::concat(sf::map(sf::split(xs, rows), softmax));
  });

  // The exponential of these would overflow a float.
  const auto logits = random_values<float>(3000, 80, 120);
  const sf::Device device = sf::Device::best();
  check("regular", regular(device.upload(logits, 3, 1000)).to_vector(),
        expected_softmax(logits, {0, 1000, 2000, 3000}), 1e-6);

  const std::vector<int> offsets{0, 1, 1, 4, 20, 2900, 3000};
  check("ragged",
        ragged(device.segments(device.upload(offsets)), device.upload(logits)).to_vector(),
        expected_softmax(logits, offsets), 1e-6);
}
