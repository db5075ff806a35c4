// Operators and programs that several tests share, and with them their compiled kernels.
#pragma once

#include <cstdint>

#include "segfold/segfold.hpp"

namespace segfold::test {

/// Reads digits from left to right, from elements `tuple(digit, 10)`. Any change of order shows.
inline constexpr auto digits = monoid(tuple(0, 1), [](auto a, auto b) {
  auto [a_value, a_scale] = a;
  auto [b_value, b_scale] = b;
  return tuple(a_value * b_scale + b_value, a_scale * b_scale);
});

/// Elements for `digits`. Their fold changes if any is lost, repeated or moved.
inline auto hash_terms(const auto& values) {
  const auto terms = cast<std::uint32_t>(values);
  return tuple(terms + 1U, terms * 0U + 31U);
}

/// The same fold on the host, one step at a time.
inline std::uint32_t append_to_hash(std::uint32_t hash, std::uint32_t value) {
  return hash * 31 + value + 1;
}

inline auto hash_in_order(const auto& values, const auto&... axes) {
  return get<0>(reduce(hash_terms(values), axes..., digits));
}

template <class T>
auto sum_and_argmax(int axis) {
  return jit([=](Array<T, 2> xs) { return tuple(sum(xs, axes(axis)), argmax(xs, axes(axis))); });
}

template <class T>
auto hashes(int axis) {
  return jit([=](Array<T, 2> xs) { return hash_in_order(xs, axes(axis)); });
}

/// Three phases, a value worth keeping, and narrow outputs. Every operation is exact.
template <class T = float>
auto quantise_rows() {
  return jit([](Array<T, 2> rows) {
    return map(rows, [](auto row) {
      auto roots = sqrt(row - min(row)) / 3.0F;
      auto scale = max(roots) + 1.0F;
      return tuple(scale, cast<std::int8_t>(roots / scale * 127.0F));
    });
  });
}

}  // namespace segfold::test
