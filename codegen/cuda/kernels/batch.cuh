// The elements that one thread of a ragged or keyed kernel holds at a time.
#pragma once

#include "codegen/cuda/kernels/fold.cuh"
#include "codegen/cuda/kernels/scan.cuh"

namespace sf {

template <class T>
SF_DEVICE T clamp(T value, T low, T high) {
  return minimum(maximum(value, low), high);
}

/// Calls `f(i)` for i from 0 to `count`, unrolled.
template <int count, class F>
SF_DEVICE void unrolled(F f) {
  SF_UNROLL for (int i = 0; i < count; ++i) f(i);
}

template <class Access, class Problem>
SF_DEVICE u64 element_address(const Space<Problem>& space, i64 position, i64 column) {
  return space.template address<Access>(0, column) + element_offset<Access>(space, position);
}

/// `count` elements of one column, in vectors of `vector` that start `spacing` positions apart.
template <class Problem, int count, int vector, int spacing>
class Batch {
 public:
  using Phase = PhaseOf<Problem, 0>;

  /// From the first element to element `i`.
  SF_DEVICE static constexpr int offset(int i) { return i / vector * spacing + i % vector; }

  typename Thread<Problem>::Element elements[count];

  /// Loads the batch that starts at `base + first`. Positions from `base + low` to `base + high`
  /// are real, and there must be one. The others get a copy of the nearest.
  SF_DEVICE Batch(const Space<Problem>& space, i64 column, i64 base, int first, int low, int high)
      : space_(space), column_(column), base_(base), first_(first), low_(low), high_(high) {
    if (is_whole()) {
      Phase::inputs([&](auto access) { move_vectors<decltype(access)>(); });
    } else {
      Phase::inputs([&]<class Access>(Access) {
        const u64 start = computed_once(element_address<Access>(space_, base_, column_));
        unrolled<count>([&](int i) {
          load_one<Access>(start + element_offset<Access>(space_, place(i)), elements[i]);
        });
      });
    }
  }

  /// A batch of real elements.
  SF_DEVICE Batch(const Space<Problem>& space, i64 column, i64 position)
      : Batch(space, column, position, 0, 0, offset(count - 1) + 1) {}

  /// The position of what element `i` holds, from `base`.
  SF_DEVICE int place(int i) const { return clamp(first_ + offset(i), low_, high_ - 1); }
  SF_DEVICE bool is_real(int i) const { return place(i) == first_ + offset(i); }
  SF_DEVICE bool is_whole() const { return first_ >= low_ && first_ + offset(count - 1) < high_; }

  SF_DEVICE void store_outputs() {
    Phase::outputs([&]<class Access>(Access) {
      if (is_whole()) return move_vectors<Access>();
      unrolled<count>([&](int i) {
        if (!is_real(i)) return;
        store_one<Access>(element_address<Access>(space_, base_ + place(i), column_), elements[i]);
      });
    });
  }

 private:
  template <class Access>
  SF_DEVICE void move_vectors() {
    // Unless a warp's vectors are adjacent, a sector is read by two instructions.
    using Memory =
        Conditional<spacing == warp_size * vector,
                    CoalescedMemory<Access, vector, Access::element_step, Step::unit>, Cached>;
    const i64 stride = space_.template element_stride<Access>();
    const u64 start = computed_once(element_address<Access>(space_, base_ + first_, column_));
    unrolled<count / vector>([&](int i) {
      transfer_records<Access, vector, Access::element_step>(Memory{}, start + i * spacing * stride,
                                                             stride, elements + i * vector);
    });
  }

  const Space<Problem>& space_;
  const i64 column_;
  const i64 base_;
  const int first_;
  const int low_;
  const int high_;
};

}  // namespace sf
