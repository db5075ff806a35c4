// The draws of a random program: numbers, parameters and scalar code.
#pragma once

#include <random>

#include "tests/property/random_program.hpp"

namespace segfold::test {

using Shape = std::vector<std::int64_t>;

/// Values are i32 between operations, and take other types inside them.
class RandomSource {
 public:
  explicit RandomSource(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  bool one_in(int odds) { return below(odds) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  /// From 0 to `most`, and often beside a power of two.
  std::int64_t extent(std::int64_t most);

  dynamic::Value number(std::int64_t value, Type type = Type::i32);
  /// A constant or a scalar parameter.
  dynamic::Value size(std::int64_t value);
  dynamic::Value array(const Shape& shape);
  /// Covers exactly `total` elements, and ends at `last`.
  dynamic::Value segments(std::int64_t count, std::int64_t total, std::int64_t& last);

  /// A random function of scalars, or of arrays of one shape.
  dynamic::Value mix(const dynamic::Value& a, const dynamic::Value& b);
  /// A chain of arithmetic in several widths, of about 20 instructions a round.
  dynamic::Value costly(dynamic::Value x, std::int64_t rounds);
  /// From 0 to `limit` - 1.
  dynamic::Value wrapped(const dynamic::Value& x, std::int64_t limit);
  /// Passes a random monoid, with the elements that it needs, to `reduce`.
  dynamic::Value reduction(
      const dynamic::Value& xs,
      const std::function<dynamic::Values(const dynamic::Values&, const dynamic::Monoid&)>& reduce);

  dynamic::Builder builder;
  std::vector<Input> inputs;

 private:
  Type integer_type();
  Input& add_array(ElementType element, const Shape& shape);
  dynamic::Value mix_floats(const dynamic::Value& a, const dynamic::Value& b);
  dynamic::Monoid affine_maps();

  std::mt19937_64 engine_;
};

}  // namespace segfold::test
