// Compiled once for each MISUSE, which must stop at the message that CMakeLists.txt gives.
#include <cmath>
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
  const_output,
  standard_function,
  operator_first,
  bins_last,
  segments_first,
  mask_first,
  body_first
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
  } else if constexpr (Kind == standard_function) {
    std::exp(floats[0]);
  } else if constexpr (Kind == operator_first) {
    sf::reduce(sf::add, ints);
  } else if constexpr (Kind == bins_last) {
    sf::reduce_by_index(ints, floats, sf::sum, 4);
  } else if constexpr (Kind == segments_first) {
    sf::sum(sf::Segments(), ints);
  } else if constexpr (Kind == mask_first) {
    sf::filter(ints > 0, ints);
  } else if constexpr (Kind == body_first) {
    sf::loop(
        ints[0], [](auto x) { return x + 1; }, [](auto x) { return x < 9; });
  }
}

int main() { misuse<MISUSE>(sf::Array<int, 1>(), sf::Array<float, 1>(), sf::Array<Point, 1>()); }
