// One step of a radix sort is a stable partition by one bit: a scan and a scatter.
#include <algorithm>

#include "check.hpp"

int main() {
  auto step = sf::jit([](sf::Array<unsigned, 1> keys, sf::Scalar<unsigned> bit) {
    auto is_low = (keys >> bit & 1) == 0;
    auto lows_before = sf::exclusive_scan(is_low, sf::sum);
    auto highs_before = sf::iota(sf::length(keys)) - lows_before;
    return sf::scatter(keys, sf::select(is_low, lows_before, sf::sum(is_low) + highs_before), keys);
  });

  constexpr unsigned bits = 10;
  auto values = random_values<unsigned>(2000, 0, 1 << bits);
  auto keys = sf::Device::best().upload(values);
  for (unsigned bit = 0; bit < bits; ++bit) keys = step(keys, bit);
  std::ranges::sort(values);
  check("sorted", keys.to_vector(), values);
}
