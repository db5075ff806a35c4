// Lesson 1: a program is traced once, and then called on data that lives on a device.
#include "check.hpp"

int main() {
  // The lambda runs now, once. `xs` holds no numbers: it records what is done with it.
  auto total = sf::jit([](sf::Array<int, 1> xs) { return sf::sum(xs); });

  // A GPU if there is one, and otherwise the CPU.
  const sf::Device device = sf::Device::best();
  const sf::Buffer<int, 1> xs = device.upload(std::vector<int>{2'000'000'000, 2'000'000'000, 7});

  // The first call compiles a kernel. `item` waits for it, and fetches the result.
  // `sum` accumulates in 64 bits, so this does not wrap.
  check("sum", double(total(xs).item()), 4'000'000'007);
}
