#pragma once

#include <cstdint>

#include "segfold/segfold.hpp"

namespace segfold::test {

/// A polynomial hash, which changes if any element is lost, repeated or moved.
template <int Rank, class Over>
auto hash(Array<std::uint32_t, Rank> xs, Over over) {
  const auto concatenate = monoid(tuple(0U, 1U), [](auto a, auto b) {
    return tuple(get<0>(a) * get<1>(b) + get<0>(b), get<1>(a) * get<1>(b));
  });
  return get<0>(reduce(tuple(xs + 1, xs * 0 + 31), over, concatenate));
}

}  // namespace segfold::test
