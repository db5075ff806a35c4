// Lesson 3: maps fuse into the reductions that use them, so they cost no memory.
#include "check.hpp"

int main() {
  // A Scalar is passed at each call. A captured C++ value would be compiled in instead.
  auto near =
      sf::jit([](sf::Array<float, 2> points, sf::Array<float, 1> target, sf::Scalar<float> radius) {
        auto distances = sf::map(points, [&](auto point) {
          auto offsets = point - target;  // arithmetic works on whole arrays
          return sf::sqrt(sf::sum(offsets * offsets));
        });
        // There is no `if` on a traced value: `select` chooses for each element.
        return sf::tuple(sf::sum(distances < radius),
                         sf::max(sf::select(distances < radius, distances, 0)));
      });

  const sf::Device device = sf::Device::best();
  const auto points = device.upload(std::vector<float>{1, 1, 4, 5, 30, 40}, 3, 2);
  const auto target = device.upload(std::vector<float>{1, 1});
  const auto [count, farthest] = near(points, target, 10.0F);
  check("points within 10", double(count.item()), 2);
  check("the farthest of them", farthest.item(), 5);
  check("bytes of temporaries", double(near.explain(points, target, 10.0F).temporary_bytes), 0);
}
