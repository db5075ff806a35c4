// Each lane folds a block of consecutive elements by itself, so operand order is kept.
//
// Where a lane's elements are adjacent in memory, the lanes' blocks are read as whole registers
// and transposed into the workspace. That is several times faster than gathering them.
#pragma once

#include "codegen/cpu/kernels/walk.hpp"

namespace sf {

enum class LanesAre { segments, pieces };

/// `fixed_length` is 0, or the `length` of every block. `unroll` elements make one loop iteration.
template <class Problem, int W, LanesAre lanes_are, int fixed_length, int unroll>
struct Block {
  static constexpr bool pieces = lanes_are == LanesAre::pieces;

  template <class Access>
  static constexpr Step lane_step = !pieces                              ? Access::segment_step
                                    : Access::element_step == Step::none ? Step::none
                                                                         : Step::other;
  template <class Access>
  static constexpr bool is_staged =
      W > 1 && Access::role != Role::induction&& Access::element_step ==
                   Step::unit&& lane_step<Access> ==
                   Step::other&& Access::bytes <= most_staged_bytes;
  /// The lanes' blocks are one stretch of memory whose size is known.
  template <class Access>
  static constexpr bool is_packed = fixed_length > 0 && Access::packed;

  Walk<Problem, W>& walk;
  Place<Problem> place;  // of the first lane's first element
  int count;             // of lanes
  int length;            // from 1 to `max_chunk`
  i64 first;             // the index of the first lane's first element
  /// How many elements the lanes have folded before, in a stretch of memory that they share.
  i64 done;
  /// The block is all that the lanes fold, so what the first phase transposed is still there.
  bool is_only;

  template <class Phase>
  SF_INLINE auto fold(const typename Problem::template Segment<W>& segment) {
    // Packed rows of a power of two are written several to a register.
    constexpr bool shares_registers = fixed_length > 0 && (fixed_length & fixed_length - 1) == 0;
    if (pieces || is_only)
      walk.template open_outputs<Phase, !pieces>(place, shares_registers ? count * length : length);
    Phase::inputs([&](auto access) SF_LAMBDA { stage_input<Phase>(access); });
    Phase::outputs([&](auto access) SF_LAMBDA { clear_output(access); });

    auto local = fold_elements<Phase>(segment);

    Phase::outputs([&](auto access) SF_LAMBDA { write_output(access); });
    if (pieces || is_only) walk.template send_outputs<Phase, !pieces>(count * length);
    auto firsts = lane_offsets<W>(pieces ? length : 0, Whole<W>{});
    return Phase::template close<W>(walk.task.context, local, uniform<W>(length),
                                    add(uniform<W>(first), firsts));
  }

 private:
  template <class Phase, class Segment>
  SF_INLINE auto fold_elements(const Segment& segment) const {
    const auto& context = walk.task.context;
    auto local = Phase::template start<W>(context, map<Phase>(segment, 0, 0));
    // Iterations start at 1 modulo `unroll`, which keeps an element's place in its word constant.
    SF_ROLLED for (u64 round = 0; round * unroll + 1 < length; ++round) {
      SF_UNROLL for (int turn = 1; turn <= unroll; ++turn) {
        const u64 k = round * unroll + turn;
        if (SF_RARELY(k >= length)) break;
        local = Phase::template step<W>(context, local, map<Phase>(segment, k, turn),
                                        uniform<W>(i32(k)));
      }
    }
    return local;
  }

  template <class Phase, class Segment>
  requires(Task<Problem>::template is_paired<Phase>()) SF_OUTLINED
      auto fold_elements(const Segment& segment) const {
    const auto& context = walk.task.context;
    typename Phase::template Local<W> local;
    SF_ROLLED for (int k = 0; k < length; k += 2) {
      SF_UNROLL for (int i = 0; i < 2; ++i) prefetch<Phase>(k + i, i);
      typename Problem::template Element<W> elements[2];
      typename Phase::template Item<W> items[2];
      walk.template read_both<Phase>(elements, lesser(length - k, 2),
                                     [&](int i) SF_LAMBDA { return reader(k + i); });
      walk.task.template map_both<Phase>(segment, elements, items);
      SF_UNROLL for (int i = 0; i < 2; ++i) {
        if (k + i < length)
          walk.template leave<Phase>(elements[i], first_lanes<W>(count), writer(k + i));
      }
      local = k == 0 ? Phase::template start<W>(context, items[0])
                     : Phase::template step<W>(context, local, items[0], uniform<W>(k));
      if (k + 1 < length)
        local = Phase::template step<W>(context, local, items[1], uniform<W>(k + 1));
    }
    return local;
  }

  template <class Access>
  SF_INLINE i64 lane_stride(Access access) const {
    return pieces ? length * walk.element_stride(access) : walk.segment_stride(access);
  }

  /// What to prefetch at step `k`. Memory is fastest in address order, whatever order the lanes
  /// read it in.
  template <class Access>
  SF_INLINE u64 ahead(Access access, u64 k) const {
    constexpr bool shared =
        is_staged<Access> && (pieces || Access::packed || Problem::element_rank > 1);
    return place[access] + walk.lead[access] + k * walk.element_stride(access) +
           (shared ? (done + k) * (W - 1) * Access::bytes : 0);
  }

  template <class Access>
  SF_INLINE WritePolicy policy(Access) const {
    return walk.template policy_of<Access, !pieces>();
  }

  template <class Access>
  SF_INLINE Words* columns(Access) const {
    return walk.template workspace<Words>(Place<Problem>::template slot<Access> * W * block_bytes);
  }

  template <class Phase, class Access>
  SF_INLINE void stage_input(Access access) const {
    if constexpr (is_staged<Access>) {
      using FirstPhase = PhaseOf<Problem, 0>;
      bool staged_before = false;
      if constexpr (!is_same<Phase, FirstPhase>) {
        FirstPhase::inputs([&]<class Other>(Other)
                               SF_LAMBDA { staged_before |= is_same<Other, Access>; });
      }
      if (staged_before && is_only) return;
      // The steps prefetch the same lines. Measured, doing both is 10% faster than either.
      const u64 next = Problem::phase_count == 1 ? ahead(access, 0) : place[access];
      if constexpr (is_packed<Access>) {
        if (count == W) {
          return load_packed_rows<fixed_length * Access::bytes>(columns(access), place[access],
                                                                next);
        }
      }
      load_rows(columns(access), {place[access], lane_stride(access), count},
                length * Access::bytes, next);
    }
  }

  template <class Access>
  SF_INLINE void clear_output(Access access) const {
    if constexpr (is_staged<Access>) {
      bool fills_words = false;
      Access::fields([&]<class T, int at>(Field<T, at>)
                         SF_LAMBDA { fills_words = sizeof(T) >= 4 && sizeof(T) == Access::bytes; });
      if (fills_words) return;
      for (int i = 0; i < ceil_divide(length * Access::bytes, 4); ++i) columns(access)[i] = Words{};
    }
  }

  template <class Access>
  SF_INLINE void write_output(Access access) const {
    if constexpr (is_staged<Access>) {
      constexpr int bytes = fixed_length * Access::bytes;
      if constexpr (is_packed<Access>) {
        if (count == W)
          return store_packed_rows<bytes>(columns(access), place[access], policy(access));
      }
      store_rows(columns(access), {place[access], lane_stride(access), count},
                 length * Access::bytes, policy(access));
    }
  }

  template <class Access>
  SF_INLINE u64 address(Access access, u64 k) const {
    return place[access] + k * walk.element_stride(access);
  }

  template <class Phase>
  SF_INLINE void prefetch(u64 k, int turn) const {
    // Narrow elements take long enough to unpack for the prefetches of `stage_input` to suffice.
    bool has_wide = Problem::phase_count > 1;
    Phase::inputs([&]<class Access>(Access) SF_LAMBDA {
      has_wide |= Access::role == Role::input && (!is_staged<Access> || Access::bytes >= 4);
    });
    if (!has_wide) return;
    walk.template prefetch_inputs<Phase>(turn,
                                         [&](auto access) SF_LAMBDA { return ahead(access, k); });
  }

  SF_INLINE auto reader(u64 k) const {
    return [this, k]<class Access>(Access access, auto& element) SF_LAMBDA {
      if constexpr (is_staged<Access>) {
        read_columns<Access>(element, columns(access), k * Access::bytes);
      } else {
        load<Access, lane_step<Access>>(element, address(access, k), lane_stride(access), count);
      }
    };
  }

  SF_INLINE auto writer(u64 k) const {
    return [this, k]<class Access>(Access access, const auto& element) SF_LAMBDA {
      if constexpr (is_staged<Access>) {
        write_columns<Access>(element, columns(access), k * Access::bytes);
      } else {
        store<Access, lane_step<Access>>(element, address(access, k), lane_stride(access), count,
                                         policy(access));
      }
    };
  }

  template <class Phase, class Segment>
  SF_INLINE auto map(const Segment& segment, u64 k, int turn) const {
    prefetch<Phase>(k, turn);
    return walk.template map<Phase>(segment, first_lanes<W>(count), reader(k), writer(k));
  }
};

}  // namespace sf
