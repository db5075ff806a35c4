// Sum, minimum and maximum of a Laplacian over a region of a pitched image, in one pass.
#include "check.hpp"

int main() {
  auto sharpness = sf::jit([](sf::Array<std::uint8_t, 2> region) {
    auto inside = [](auto extent) { return sf::iota(extent - 2) + 1; };
    auto pixels = sf::cast<int>(region);
    // These indices are known to be in range, so the reads stream like any others.
    auto response = sf::map(inside(sf::length(region)), [&](auto y) {
      return sf::map(inside(sf::length(region, 1)), [&](auto x) {
        return 4 * pixels[y][x] - pixels[y - 1][x] - pixels[y + 1][x] - pixels[y][x - 1] -
               pixels[y][x + 1];
      });
    });
    auto all = sf::flatten(response);
    return sf::tuple(sf::sum(sf::abs(all)), sf::min(all), sf::max(all));
  });

  constexpr std::ptrdiff_t pitch = 512;
  constexpr std::ptrdiff_t corner = 30 * pitch + 41;
  constexpr std::ptrdiff_t height = 200;
  constexpr std::ptrdiff_t width = 333;
  const auto image = random_values<std::uint8_t>(pitch * 256, 0, 256);
  int total = 0;
  int lowest = 0;
  int highest = 0;
  for (std::ptrdiff_t y = 1; y < height - 1; ++y) {
    for (std::ptrdiff_t x = 1; x < width - 1; ++x) {
      const std::uint8_t* at = &image[corner + y * pitch + x];
      const int response = 4 * at[0] - at[-pitch] - at[pitch] - at[-1] - at[1];
      total += std::abs(response);
      lowest = std::min(lowest, response);
      highest = std::max(highest, response);
    }
  }

  const sf::Device device = sf::Device::best();
  const auto pixels = device.upload(image);
  const auto [sum, min, max] =
      sharpness(device.view(pixels.data() + corner, height, width).with_strides(pitch, 1));
  check("sum", double(sum.item()), total);
  check("minimum", min.item(), lowest);
  check("maximum", max.item(), highest);
}
