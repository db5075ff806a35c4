// Lesson 2: reducing along any axis, and asking what will run.
#include "check.hpp"

int main() {
  auto margins = sf::jit([](sf::Array<float, 2> table) {
    return sf::tuple(sf::segmented_reduce(table, sf::add),  // one result per row
                     sf::reduce(table, sf::add),            // one per column
                     sf::max(table, sf::axes(0, 1)));       // one in all
  });

  const auto table = sf::Device::best().upload(std::vector<float>{1, 2, 3, 4, 5, 6}, 2, 3);
  const auto [rows, columns, largest] = margins(table);
  check("rows", rows.to_vector(), {6, 15});
  check("columns", columns.to_vector(), {5, 7, 9});
  check("largest", largest.item(), 6);

  // Each stage gets the strategy that suits its shape.
  std::cout << margins.explain(table);
}
