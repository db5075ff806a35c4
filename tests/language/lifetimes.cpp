// Views keep their buffers alive, and traced values stay inside their maps.
#include <memory>
#include <optional>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

using Array = sf::Array<int, 1>;
using Scalar = sf::Scalar<int>;

/// 1, 2, 4, with a way to see whether they have been freed.
sf::Buffer<int, 1> watched(const sf::Device& device, std::weak_ptr<void>& memory) {
  sf::Buffer<int, 1> buffer = device.upload({1, 2, 4});
  memory = buffer.owning_handle().owner;
  return buffer;
}

}  // namespace

TEST_CASE("a view of a temporary buffer keeps it alive", "[memory]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    std::weak_ptr<void> memory;
    const auto check = [&](const auto& make_view) {
      {
        const auto view = make_view();
        REQUIRE(!memory.expired());
        CHECK(view.to_vector() == std::vector{1, 2, 4});
      }
      CHECK(memory.expired());
    };
    check([&] { return watched(device, memory).with_strides(1); });
    check([&] { return watched(device, memory).view(); });
    check([&]() -> sf::View<int, 1> { return watched(device, memory); });
    check([&]() -> sf::View<const int, 1> { return watched(device, memory); });
    check([&] {
      sf::View<int, 1> view;
      view = watched(device, memory);
      return view;
    });
  }
}

TEST_CASE("unchecked segments keep their offsets alive", "[memory]") {
  for (const sf::Device& device : devices()) {
    std::weak_ptr<void> memory;
    sf::Segments runs = device.segments_unchecked(watched(device, memory).view(), 4);
    CHECK(!memory.expired());
    runs = {};
    CHECK(memory.expired());
  }
}

TEST_CASE("into keeps a temporary output alive", "[memory]") {
  const auto doubled = sf::jit([](Array xs) { return xs * 2; });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const sf::View<int, 1> result = doubled(device.upload({1, 2, 4}));
    std::weak_ptr<void> memory;
    // Through a reference, nothing shows that it is a temporary.
    const auto bind = [&](const sf::Buffer<int, 1>& output) { return doubled.into(output); };
    const auto call = bind(watched(device, memory));
    REQUIRE(!memory.expired());
    call(result);
    CHECK(device.view(static_cast<int*>(memory.lock().get()), 3).to_vector() ==
          std::vector{4, 8, 16});
  }
}

TEST_CASE("a variable cannot carry a value from one element to the next", "[errors]") {
  const auto refused = [](auto step) {
    const auto trace = [&](Array xs) {
      Scalar total;
      return sf::map(xs, [&](Scalar x) { return step(total, x, xs); });
    };
    CHECK_THROWS_WITH(sf::jit(trace), mentions("scan") && mentions("reduction"));
  };
  refused([](Scalar& total, Scalar x, Array) { return total += x; });
  refused([](Scalar& count, Scalar, Array) { return count += 1; });
  refused([](Scalar& previous, Scalar x, Array) { return x - std::exchange(previous, x); });
  refused([](Scalar& total, Scalar, Array xs) {
    return sf::map(xs, [&](Scalar y) { return total += y; });
  });
  refused([](Scalar&, Scalar x, Array xs) {
    auto best = sf::tuple(x, x);
    return sf::map(xs, [&](Scalar y) { return best = sf::select(y > 0, sf::tuple(y, x), best); });
  });
  refused([](Scalar&, Scalar x, Array xs) {
    Scalar calls = x;
    return sf::reduce(xs, sf::monoid(0, [&](Scalar a, Scalar b) { return a + b + (calls += 1); }));
  });
}

TEST_CASE("a container from outside a map cannot keep its values", "[errors]") {
  const auto differences = [](Array xs) {
    std::optional<Scalar> previous;
    return sf::map(xs, [&](Scalar x) {
      const Scalar difference = previous ? x - *previous : x;
      previous = x;
      return difference;
    });
  };
  CHECK_THROWS_WITH(sf::jit(differences), mentions("scan"));
  const auto history = [](Array xs, auto next) {
    std::vector<Scalar> totals(1);
    return sf::map(xs, [&](Scalar x) { return totals.emplace_back(next(totals.back(), x)) + x; });
  };
  CHECK_THROWS_WITH(sf::jit([&](Array xs) { return history(xs, std::plus()); }), mentions("scan"));

  // What does not depend on the element may be kept.
  const auto remembered = sf::jit(
      [&](Array xs) { return history(xs, [&](auto, auto) { return sf::reduce(xs, sf::add); }); });
  CHECK(remembered(sf::Device::cpu().upload({1, 2, 4})).to_vector() == std::vector{8, 9, 11});
}

TEST_CASE("a value that leaves its map by assignment is refused", "[errors]") {
  const auto leak = [](Array xs) {
    Scalar last;
    sf::map(xs, [&](Scalar x) { return last = x; });
    return sf::sum(xs + last);
  };
  CHECK_THROWS_WITH(sf::jit(leak), mentions("outside the map") && mentions("reduction"));
}

TEST_CASE("variables that carry nothing can be assigned inside a map", "[errors]") {
  const auto program = sf::jit([](Array xs) {
    Scalar scratch;
    Scalar offset = 1;
    const auto first = sf::map(xs, [&](Scalar x) {
      scratch = x;
      scratch *= x;
      Scalar own = offset;
      for (int k = 0; k < 2; ++k) own += scratch;
      return own;
    });
    offset += 9;
    return first + offset;
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK(program(device.upload({1, 2, 4})).to_vector() == std::vector{13, 19, 43});
  }
}
