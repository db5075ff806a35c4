// The tracking step of KFusion: 32 sums over a window of an image of structs, in one kernel.
#include <array>

#include "check.hpp"

struct Pixel {
  int result;
  float error;
  float jacobian[6];
};
BOOST_HANA_ADAPT_STRUCT(Pixel, result, error, jacobian);

/// One definition serves traced values and, for the check, plain ones.
template <class Real>
std::array<Real, 32> terms(auto result, Real error, const auto& jacobian, auto when) {
  std::array<Real, 32> terms{};
  std::size_t next = 0;
  // Rejected pixels hold stale values, NaN among them, so a mask of zeros would not do.
  terms[next++] = when(result >= 1, error * error);
  for (int i = 0; i < 6; ++i) terms[next++] = when(result >= 1, error * jacobian[i]);
  for (int i = 0; i < 6; ++i) {
    for (int j = i; j < 6; ++j) terms[next++] = when(result >= 1, jacobian[i] * jacobian[j]);
  }
  for (const auto& counted : {result >= 1, result == -4, result == -5, result > -4 && result < 1})
    terms[next++] = when(counted, 1.0F);
  return terms;
}

int main() {
  auto track = sf::jit([](sf::Array<Pixel, 2> window) {
    return sf::stack(sf::sum(sf::map(sf::flatten(window), [](auto pixel) {
      auto [result, error, jacobian] = pixel;
      return terms(result, error, jacobian,
                   [](auto holds, auto x) { return sf::select(holds, x, 0.0F); });
    })));
  });

  constexpr std::size_t height = 120;
  constexpr std::size_t width = 160;
  constexpr std::size_t pitch = 200;
  const auto noise = random_values<float>(height * pitch * 8, 0, 1);
  std::vector<Pixel> image(height * pitch);
  std::vector<double> expected(32);
  for (std::size_t i = 0; i < image.size(); ++i) {
    const float* own = &noise[8 * i];
    const int result = int(own[0] * 12) - 5;
    const Pixel& pixel = image[i] = {
        result, result < 1 ? NAN : own[1], {own[2], own[3], own[4], own[5], own[6], own[7]}};
    const auto own_terms = terms(result, pixel.error, pixel.jacobian,
                                 [](bool holds, float x) { return holds ? x : 0; });
    for (std::size_t sum = 0; sum < 32 && i % pitch < width; ++sum) expected[sum] += own_terms[sum];
  }

  const sf::Device device = sf::Device::best();
  const auto pixels = device.upload(image);
  const auto window = device.view(pixels.data(), height, width).with_strides(pitch, 1);
  check("sums", track(window).to_vector(), expected, 1e-5);
  std::cout << track.explain(window);
}
