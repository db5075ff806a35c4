// Unchecked offsets may be anything. This is how both back ends read them.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf {

/// The nearest position from `low` to `high`, neither of which is negative.
template <class Offset>
constexpr i64 clamp_offset(Offset offset, i64 low, i64 high) {
  const i64 position = is_same<Offset, u64> && i64(offset) < 0 ? high : i64(offset);
  return position < low ? low : position < high ? position : high;
}

}  // namespace sf
