// A user's whole program: the greatest sum of consecutive elements in each row.
#include <iostream>
#include <segfold/segfold.hpp>
#include <vector>

namespace sf = segfold;

int main() {
  auto best_run = sf::monoid(sf::tuple(0, 0, 0, 0), [](auto a, auto b) {
    auto [a_best, a_head, a_tail, a_sum] = a;
    auto [b_best, b_head, b_tail, b_sum] = b;
    return sf::tuple(sf::maximum(sf::maximum(a_best, b_best), a_tail + b_head),
                     sf::maximum(a_head, a_sum + b_head), sf::maximum(b_tail, a_tail + b_sum),
                     a_sum + b_sum);
  });
  auto mss = sf::jit([&](sf::Array<int, 2> rows) {
    return sf::map(rows, [&](auto row) {
      auto runs = sf::map(row, [](auto x) {
        auto gain = sf::maximum(x, 0);
        return sf::tuple(gain, gain, gain, x);
      });
      return sf::get<0>(sf::reduce(runs, best_run));
    });
  });

  const std::vector<int> data = {2, -5, 3, 4, -1, -2, -3, -4, 5, -1, 5, -9};
  const auto rows = sf::Device::best().upload(data, 3, 4);
  std::cout << mss.explain(rows);
  if (mss(rows).to_vector() != std::vector{7, 0, 9}) return 1;

  try {
    sf::Device::best().upload(data, 5, 5);
  } catch (const sf::Error& error) {
    std::cout << "Errors cross the library's boundary: " << error.what() << '\n';
    return 0;
  }
  return 1;
}
