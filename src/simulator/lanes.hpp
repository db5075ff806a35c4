#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace segfold::simulator {

inline constexpr int warp_size = 32;
inline constexpr int max_block_threads = 1024;

/// One value for each lane of a warp.
using Lanes = std::array<std::uint64_t, warp_size>;

/// One bit for each.
using Mask = std::uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

constexpr bool has_lane(Mask mask, int lane) { return (mask >> lane & 1) != 0; }

template <class Visit>
void for_lanes(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// The lanes of `mask` for which `holds(lane)`.
template <class Predicate>
Mask lanes_where(Mask mask, Predicate holds) {
  Mask found = 0;
  for_lanes(mask, [&](int lane) { found |= Mask{holds(lane)} << lane; });
  return found;
}

}  // namespace segfold::simulator
