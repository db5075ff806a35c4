// What one thread of a ragged or keyed kernel holds of a tile.
#pragma once

#include "codegen/cuda/primitives/partials.cuh"

namespace sf {

/// `count` elements of one column, in vectors of `vector` that start `spacing` positions apart.
template <class Problem, int count, int vector, int spacing, class Phase = PhaseOf<Problem, 0>>
class ThreadTile {
 public:
  /// From the first element to element `i`.
  SF_DEVICE static constexpr int offset(int i) { return i / vector * spacing + i % vector; }

  typename Thread<Problem>::Element elements[count];

  /// Loads from `base + first`. Positions from `base + low` to `base + high` are real, and there
  /// must be one. The others get a copy of the nearest.
  SF_DEVICE ThreadTile(const Thread<Problem>& thread, i64 column, i64 base, int first = 0,
                       int low = 0, int high = offset(count - 1) + 1)
      : thread_(thread), column_(column), base_(base), first_(first), low_(low), high_(high) {
    if (is_whole()) {
      Phase::inputs([&](auto access) { transfer_vectors(access); });
    } else {
      Phase::inputs([&](auto access) { transfer_singly(access); });
    }
  }

  /// The position of what element `i` holds, from `base`.
  SF_DEVICE int place(int i) const { return clamp(first_ + offset(i), low_, high_ - 1); }
  SF_DEVICE bool is_real(int i) const { return place(i) == first_ + offset(i); }
  SF_DEVICE bool is_whole() const { return first_ >= low_ && first_ + offset(count - 1) < high_; }

  SF_DEVICE void store_outputs() {
    Phase::outputs(
        [&](auto access) { is_whole() ? transfer_vectors(access) : transfer_singly(access); });
  }

 private:
  template <class Access>
  SF_DEVICE void transfer_vectors(Access) {
    const i64 stride = thread_.space.template element_stride<Access>();
    const u64 start =
        computed_once(element_address<Access>(thread_.space, base_ + first_, column_));
    unrolled<count / vector>([&](int i) {
      thread_.template transfer_along<Access, vector>(start + i * spacing * stride,
                                                      elements + i * vector);
    });
  }

  template <class Access>
  SF_DEVICE void transfer_singly(Access) {
    constexpr bool stores = Access::role == Role::output;
    u64 start = element_address<Access>(thread_.space, base_, column_);
    if constexpr (!stores) start = computed_once(start);  // for stores, that would spill
    unrolled<count>([&](int i) {
      if (stores && u32(first_ - low_ + offset(i)) >= u32(high_ - low_)) return;
      const i64 own = stores ? i64(first_) + offset(i) : place(i);
      transfer<Access>(start + element_offset<Access>(thread_.space, own), elements + i);
    });
  }

  const Thread<Problem>& thread_;
  const i64 column_;
  const i64 base_;
  const int first_;
  const int low_;
  const int high_;
};

}  // namespace sf
