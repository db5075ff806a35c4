// Lesson 4: any associative operator, even one whose operands must stay in order.
#include "check.hpp"

int main() {
  // A stretch of text is summed up by its net depth of brackets, and the lowest depth inside it.
  auto nesting = sf::monoid(sf::tuple(0, 0), [](auto left, auto right) {
    auto [left_depth, left_lowest] = left;
    auto [right_depth, right_lowest] = right;
    return sf::tuple(left_depth + right_depth, sf::minimum(left_lowest, left_depth + right_lowest));
  });

  auto is_balanced = sf::jit([&](sf::Array<char, 2> lines) {
    return sf::map(lines, [&](auto line) {
      auto steps = sf::cast<int>(line == '(') - sf::cast<int>(line == ')');
      auto [depth, lowest] = sf::reduce(sf::tuple(steps, sf::minimum(steps, 0)), nesting);
      return depth == 0 && lowest == 0;
    });
  });

  const std::string_view text =
      "(a(b))"
      ")(ab)("
      "((a)b ";
  check("balanced", is_balanced(sf::Device::best().upload(text, 3, 6)).to_vector(),
        {true, false, false});
}
