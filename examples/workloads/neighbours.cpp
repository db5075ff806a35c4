// The mean of each graph node's neighbours, which have 48 features each. The gathered rows are
// never stored.
#include "check.hpp"

int main() {
  auto aggregate =
      sf::jit([](sf::Segments edges, sf::Array<int, 1> neighbours, sf::Array<float, 2> features) {
        return sf::map(sf::split(features[neighbours], edges), [](auto rows) {
          return sf::sum(rows) / sf::cast<float>(sf::maximum(sf::length(rows), 1));
        });
      });

  constexpr std::size_t nodes = 500;
  constexpr std::size_t width = 48;
  auto degrees = random_values<int>(nodes, 0, 9);
  degrees[7] = 3000;  // a hub
  const auto features = random_values<float>(nodes * width, -1, 1);
  std::vector<int> neighbours;
  std::vector<double> expected(features.size());
  for (std::size_t node = 0; node < nodes; ++node) {
    for (const int other : random_values<int>(degrees[node], 0, nodes)) {
      neighbours.push_back(other);
      for (std::size_t k = 0; k < width; ++k)
        expected[node * width + k] += double(features[other * width + k]) / degrees[node];
    }
  }

  const sf::Device device = sf::Device::best();
  const sf::Segments edges = device.segments_from_lengths(device.upload(degrees));
  check("means",
        aggregate(edges, device.upload(neighbours), device.upload(features, nodes, width))
            .to_vector(),
        expected, 1e-5);
}
