// An integer sum is exact in any order, so its blocks may meet in an atomic instead of a tree.
#include <numeric>

#include "check.hpp"

int main() {
  auto sum = sf::jit([](sf::Array<int, 1> xs) { return sf::reduce(xs, sf::add); });

  const auto bits = random_values<int>(1 << 20, 0, 2);
  const auto xs = sf::Device::best().upload(bits);
  for (const sf::Finish finish : {sf::Finish::tree, sf::Finish::atomic}) {
    const auto forced = sum.with({.strategy = sf::Strategy::large_segment, .finish = finish});
    std::cout << forced.explain(xs);
    check("ones", forced(xs).item(), std::accumulate(bits.begin(), bits.end(), 0));
  }
}
