// The channel means and covariance of a PNG or JPEG image, and a 256-bin histogram of its bytes.
#include <stb_image.h>

#include <memory>
#include <span>

#include "check.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " IMAGE\n";
    return 2;
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<std::uint8_t, void (*)(void*)> image(
      stbi_load(argv[1], &width, &height, nullptr, 3), stbi_image_free);
  if (!image) {
    std::cerr << "cannot read " << argv[1] << ": " << stbi_failure_reason() << '\n';
    return 2;
  }
  const std::size_t count = std::size_t(width) * height;
  const std::span bytes(image.get(), 3 * count);

  auto describe = sf::jit([](sf::Array<std::uint8_t, 2> pixels) {
    auto means = sf::mean(pixels);
    auto centred = sf::map(pixels, [&](auto pixel) { return sf::cast<double>(pixel) - means; });
    auto covariance = sf::mean(sf::map(centred, [](auto pixel) {
      return sf::map(pixel, [&](auto channel) { return channel * pixel; });
    }));
    auto samples = sf::flatten(pixels);
    auto wide = sf::cast<int>(samples);
    return sf::tuple(means, covariance, sf::sum(samples), sf::sum(wide * wide),
                     sf::reduce_by_index(samples, std::int64_t{1}, 256, sf::add));
  });
  const auto [means, covariance, sum, sum_of_squares, histogram] =
      describe(sf::Device::best().upload(bytes, count, 3));

  std::vector<double> expected_means(3);
  std::vector<double> expected_covariance(9);
  std::vector<double> expected_histogram(256);
  double expected_sums[2] = {};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    expected_means[i % 3] += bytes[i] / double(count);
    ++expected_histogram[bytes[i]];
    expected_sums[0] += bytes[i];
    expected_sums[1] += bytes[i] * bytes[i];
  }
  for (std::size_t i = 0; i < 9 * count; ++i) {
    const auto centred = [&](std::size_t channel) {
      return bytes[i / 9 * 3 + channel] - expected_means[channel];
    };
    expected_covariance[i % 9] += centred(i / 3 % 3) * centred(i % 3) / double(count);
  }
  check("means", means.to_vector(), expected_means, 1e-8);
  check("covariance", covariance.to_vector(), expected_covariance, 1e-8);
  check("sum", double(sum.item()), expected_sums[0]);
  check("sum of squares", double(sum_of_squares.item()), expected_sums[1]);
  check("histogram", histogram.to_vector(), expected_histogram);
}
