// K-means over points that are spread across MPI ranks: mpirun -np 4 example_kmeans_mpi
// The program is the one for a single process. Its sums are reproducible, so the centres have the
// same bits for any number of ranks.
#include <segfold/mpi.hpp>

#include "check.hpp"

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  auto improve = sf::jit([](sf::Array<float, 2> points, sf::Array<float, 2> centres) {
    auto nearest = sf::map(points, [&](auto point) {
      return sf::argmin(sf::map(
          centres, [&](auto centre) { return sf::sum((point - centre) * (point - centre)); }));
    });
    auto counts = sf::reduce_by_index(nearest, 1, sf::length(centres), sf::add);
    auto sums = sf::reduce_by_index(nearest, points, sf::length(centres), sf::reproducible_sum);
    return sf::map(sums, counts, centres, [](auto sum, auto count, auto centre) {
      return sf::select(count > 0, sum / sf::cast<float>(count), centre);
    });
  });

  // Five clouds along the diagonal, and a poor first guess. Real ranks would read only their share.
  constexpr std::size_t count = 10'000;
  constexpr std::size_t features = 8;
  constexpr std::size_t clusters = 5;
  auto points = random_values<float>(count * features, -1, 1);
  std::vector<float> centres(clusters * features);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const std::size_t cluster = i / features % clusters;
    points[i] += 4 * float(cluster);
    centres[i % centres.size()] = 3.6F * float(cluster);
  }
  const std::size_t begin = count * rank / ranks;
  const std::size_t rows = count * (rank + 1) / ranks - begin;
  const sf::Device device = sf::Device::best();
  const auto own =
      device.upload(std::span(points).subspan(begin * features, rows * features), rows, features);

  int rounds = 0;
  for (std::vector<float> before; centres != before && rounds < 100; ++rounds) {
    before = centres;
    auto total = improve.accumulator({0});
    total.add(own, device.upload(centres, clusters, features));
    sf::mpi::all_reduce(total, MPI_COMM_WORLD);
    centres = total.result().to_vector();
  }
  MPI_Finalize();

  if (rank == 0) {
    std::cout << rounds << " rounds on " << ranks << " ranks\n";
    const auto alone =
        improve(device.upload(points, count, features), device.upload(centres, clusters, features));
    check("centres", centres, alone.to_vector());
    check("the last centre", centres.back(), 4 * (clusters - 1), 0.01);
  }
}
