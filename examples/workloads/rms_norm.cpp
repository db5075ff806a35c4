// RMS norm of half-precision rows, then quantisation to int8 with one scale per row.
#include "check.hpp"

int main() {
  auto normalise = sf::jit([](sf::Array<sf::Half, 2> rows, sf::Array<float, 1> gains) {
    return sf::map(sf::cast<float>(rows), [&](auto row) {
      auto normal = row * gains * (1 / sf::sqrt(sf::mean(row * row) + 1e-6));
      auto scale = sf::max(sf::abs(normal)) / 127;
      return sf::tuple(normal, scale, sf::cast<std::int8_t>(sf::round(normal / scale)));
    });
  });

  constexpr std::size_t count = 20;
  constexpr std::size_t length = 768;
  const auto rows = random_values<sf::Half>(count * length, -3, 3);
  const auto gains = random_values<float>(length, 0.5, 1.5);
  std::vector<double> squares(count);
  for (std::size_t i = 0; i < rows.size(); ++i) squares[i / length] += rows[i] * rows[i];
  std::vector<double> expected(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    expected[i] = rows[i] * gains[i % length] / std::sqrt(squares[i / length] / length + 1e-6);
  }

  const sf::Device device = sf::Device::best();
  const auto [normal, scales, bytes] =
      normalise(device.upload(rows, count, length), device.upload(gains));
  check("normalised", normal.to_vector(), expected, 1e-5);

  const std::vector<float> steps = scales.to_vector();
  std::vector<float> restored;
  for (const std::int8_t byte : bytes.to_vector())
    restored.push_back(float(byte) * steps[restored.size() / length]);
  check("restored from int8", restored, expected, 0.011);
}
