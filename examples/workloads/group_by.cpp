// The mean and variance of each group, from unsorted keys and from sorted ones.
#include "check.hpp"

int main() {
  auto unsorted =
      sf::jit([](sf::Array<int, 1> keys, sf::Array<double, 1> xs, sf::Scalar<int> groups) {
        return sf::tuple(sf::reduce_by_index(keys, xs, groups, sf::mean),
                         sf::reduce_by_index(keys, xs, groups, sf::variance));
      });
  auto sorted = sf::jit([](sf::Segments groups, sf::Array<double, 1> xs) {
    return sf::tuple(sf::mean(xs, groups), sf::variance(xs, groups));
  });

  // Far from zero, where a sum of squares would lose the variance.
  const sf::Device device = sf::Device::best();
  const std::vector<double> expected_means{1e9 + 2, 5};
  const std::vector<double> expected_variances{2.0 / 3, 4};
  const auto [means, variances] = unsorted(device.upload({0, 1, 0, 0, 1}),
                                           device.upload({1e9 + 1, 3.0, 1e9 + 2, 1e9 + 3, 7.0}), 2);
  check("means", means.to_vector(), expected_means);
  check("variances", variances.to_vector(), expected_variances, 1e-6);

  const auto [groups, years] =
      device.segments_from_sorted_keys(device.upload({1999, 1999, 1999, 2024, 2024}));
  const auto [yearly_means, yearly_variances] =
      sorted(groups, device.upload({1e9 + 1, 1e9 + 2, 1e9 + 3, 3.0, 7.0}));
  check("years", years.to_vector(), {1999, 2024});
  check("yearly means", yearly_means.to_vector(), expected_means);
  check("yearly variances", yearly_variances.to_vector(), expected_variances, 1e-6);
}
