// Compiled once for each MISUSE, which must stop at the message that CMakeLists.txt gives.
#include <segfold/segfold.hpp>

namespace sf = segfold;

struct Point {
  BOOST_HANA_DEFINE_STRUCT(Point, (float, x), (float, y));
};

enum Misuse {
  branch,
  mixed_types,
  mixed_ranks,
  identity_arity,
  identity_type,
  combine_result,
  not_a_monoid,
  initial_type,
  unknown_member,
  untyped_parameter,
  argument_type,
  const_output
};

template <Misuse Kind, class Ints, class Floats, class Points>
void misuse(Ints ints, Floats floats, Points points) {
  const auto first = [](auto a, auto /*b*/) { return a; };
  const auto copy = sf::jit([](Ints xs) { return xs; });
  const auto memory = sf::Device::cpu().view<typename Ints::value_type>(nullptr, 0);
  if constexpr (Kind == branch) {
    if (ints[0] > 0) return;
  } else if constexpr (Kind == mixed_types) {
    ints + floats;
  } else if constexpr (Kind == mixed_ranks) {
    ints + sf::broadcast(ints, 2);
  } else if constexpr (Kind == identity_arity) {
    sf::reduce(ints, sf::monoid(sf::tuple(0, 0), first));
  } else if constexpr (Kind == identity_type) {
    sf::reduce(ints, sf::monoid(0.0F, first));
  } else if constexpr (Kind == combine_result) {
    sf::reduce(ints, sf::monoid(0, [](auto a, auto b) { return a < b; }));
  } else if constexpr (Kind == not_a_monoid) {
    sf::reduce(ints, first);
  } else if constexpr (Kind == initial_type) {
    sf::reduce(ints, sf::add, floats[0]);
  } else if constexpr (Kind == unknown_member) {
    sf::get<"z">(points);
  } else if constexpr (Kind == untyped_parameter) {
    sf::jit(first);
  } else if constexpr (Kind == argument_type) {
    copy(sf::Device::cpu().empty<float>(0));
  } else if constexpr (Kind == const_output) {
    copy.into(sf::View<const int, 1>(memory))(memory);
  }
}

int main() { misuse<MISUSE>(sf::Array<int, 1>(), sf::Array<float, 1>(), sf::Array<Point, 1>()); }
