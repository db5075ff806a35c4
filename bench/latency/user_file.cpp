// A typical user's file with one program. segfold-latency times its compilation.
#include <iostream>
#include <segfold/segfold.hpp>
#include <vector>

namespace sf = segfold;

int main() {
  const auto best_run = sf::monoid(sf::tuple(0, 0, 0, 0), [](auto a, auto b) {
    auto [a_best, a_head, a_tail, a_sum] = a;
    auto [b_best, b_head, b_tail, b_sum] = b;
    return sf::tuple(sf::maximum(sf::maximum(a_best, b_best), a_tail + b_head),
                     sf::maximum(a_head, a_sum + b_head), sf::maximum(b_tail, a_tail + b_sum),
                     a_sum + b_sum);
  });
  const auto mss = sf::jit([&](sf::Array<int, 2> rows) {
    return sf::map(rows, [&](auto row) {
      const auto gain = sf::maximum(row, 0);
      return sf::get<0>(sf::reduce(sf::tuple(gain, gain, gain, row), best_run));
    });
  });
  const auto rows = sf::Device::best().upload(std::vector{1, -2, 3, 4, -5, 6}, 2, 3);
  std::cout << mss.explain(rows) << mss(rows).to_vector()[1] << '\n';
}
