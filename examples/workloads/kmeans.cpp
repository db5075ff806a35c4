// K-means, until no centre moves. The search for the nearest centre stores no distances.
#include "check.hpp"

int main() {
  auto improve = sf::jit([](sf::Array<float, 2> points, sf::Array<float, 2> centres) {
    auto nearest = sf::map(points, [&](auto point) {
      return sf::argmin(sf::map(
          centres, [&](auto centre) { return sf::sum((point - centre) * (point - centre)); }));
    });
    auto counts = sf::reduce_by_index(nearest, 1, sf::length(centres), sf::add);
    auto sums = sf::reduce_by_index(nearest, points, sf::length(centres), sf::add);
    return sf::map(sums, counts, centres, [](auto sum, auto count, auto centre) {
      return sf::select(count > 0, sum / sf::cast<float>(count), centre);
    });
  });

  // Five clouds along the diagonal, and a poor first guess.
  constexpr std::size_t count = 10'000;
  constexpr std::size_t features = 34;
  constexpr std::size_t clusters = 5;
  auto points = random_values<float>(count * features, -1, 1);
  std::vector<float> centres(clusters * features);
  std::vector<double> means(centres.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::size_t cluster = i / features % clusters;
    points[i] += 4 * float(cluster);
    means[i % means.size()] += points[i] * double(clusters) / count;
    centres[i % centres.size()] = 3.5F * float(cluster) - 0.2F;
  }

  const sf::Device device = sf::Device::best();
  const auto data = device.upload(points, count, features);
  int rounds = 0;
  for (std::vector<float> before; centres != before && rounds < 100; ++rounds) {
    before = centres;
    centres = improve(data, device.upload(centres, clusters, features)).to_vector();
  }
  std::cout << rounds << " rounds\n";
  check("centres", centres, means, 1e-4);
}
