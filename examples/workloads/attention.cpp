// Attention with one query for each sequence, where the sequences have any lengths. Each score is
// computed once, and one long sequence is spread over the device like many short ones.
#include "check.hpp"

using Vector = sf::Array<float, 1>;
using Vectors = sf::Array<float, 2>;

Vector attend(const Vectors& keys, const Vectors& values, const Vector& query) {
  auto scores = sf::map(keys, [&](auto key) { return sf::sum(key * query); });
  auto weights = sf::exp(scores - sf::logsumexp(scores));
  return sf::sum(sf::map(weights, values, [](auto weight, auto value) { return weight * value; }));
}

int main() {
  auto attention =
      sf::jit([](sf::Segments sequences, Vectors keys, Vectors values, Vectors queries) {
        return sf::map(sf::split(keys, sequences), sf::split(values, sequences), queries, attend);
      });

  const std::vector<int> offsets{0, 1, 4, 4, 700, 730};
  constexpr std::size_t sequences = 5;
  constexpr std::size_t tokens = 730;
  constexpr std::size_t width = 128;
  const auto keys = random_values<float>(tokens * width, -1, 1);
  const auto values = random_values<float>(tokens * width, -1, 1);
  const auto queries = random_values<float>(sequences * width, -1, 1);
  std::vector<double> expected(queries.size());
  for (std::size_t sequence = 0; sequence < sequences; ++sequence) {
    double* const result = &expected[sequence * width];
    double total = 0;
    for (int token = offsets[sequence]; token < offsets[sequence + 1]; ++token) {
      double score = 0;
      for (std::size_t k = 0; k < width; ++k)
        score += keys[token * width + k] * queries[sequence * width + k];
      total += std::exp(score);
      for (std::size_t k = 0; k < width; ++k)
        result[k] += std::exp(score) * values[token * width + k];
    }
    for (std::size_t k = 0; k < width && total > 0; ++k) result[k] /= total;
  }

  const sf::Device device = sf::Device::best();
  const auto found =
      attention(device.segments(device.upload(offsets)), device.upload(keys, tokens, width),
                device.upload(values, tokens, width), device.upload(queries, sequences, width));
  check("attention", found.to_vector(), expected, 1e-4);
}
