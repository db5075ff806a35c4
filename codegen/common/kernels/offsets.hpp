// Unchecked offsets may be anything. This is how both back ends read them, and what they verify.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf {

/// The nearest position from `low` to `high`, neither of which is negative.
template <class Offset>
constexpr i64 clamp_offset(Offset offset, i64 low, i64 high) {
  const i64 position = is_same<Offset, u64> && i64(offset) < 0 ? high : i64(offset);
  return position < low ? low : position < high ? position : high;
}

template <class Word>
struct OffsetCheck {
  Word offsets;
  Word segments;
  Word element_count;
  /// Whether they must rise from 0 to `element_count`. Otherwise the last must be at most
  /// `most_span` past the first.
  Word covers;
  Word most_span;
  /// The address of a u32, and what to set it to if they fail.
  Word fault_word;
  Word fault;
};

/// Segments to a CPU task or a block.
inline constexpr int offset_check_share = 1 << 13;

/// Worker `own` of `workers` takes its turns in one share.
template <class Load>
constexpr bool offsets_fail(const OffsetCheck<i64>& check, i64 share, int own, int workers,
                            Load load) {
  const i64 first = clamp_offset(load(0), 0, check.element_count);
  const i64 last = clamp_offset(load(check.segments), 0, check.element_count);
  if (!check.covers) return last - first > check.most_span;
  const i64 begin = share * offset_check_share;
  u32 fails = first != 0 || last != check.element_count;
  const auto check_segments = [&](int count) {
    for (int i = own; i < count; i += workers) fails |= load(begin + i) > load(begin + i + 1);
  };
  // A constant count lets the loop be vectorised.
  if (check.segments - begin >= offset_check_share) {
    check_segments(offset_check_share);
  } else {
    check_segments(int(check.segments - begin));
  }
  return fails != 0;
}

}  // namespace sf
