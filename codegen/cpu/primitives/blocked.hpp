// The blocked arrangement: each lane folds consecutive elements by itself, in operand order.
//
// Where a lane's elements are adjacent in memory, the lanes' chunks are read as whole registers
// and transposed into the workspace. That is several times faster than gathering them.
#pragma once

#include "codegen/cpu/primitives/chunk_items.hpp"
#include "codegen/cpu/primitives/regular_passes.hpp"

namespace sf {

/// The lanes hold neighbouring segments, or consecutive chunks of one. `fixed_length` is 0, or the
/// `length` of every chunk. `Config::unroll` steps make one loop iteration.
template <class Problem, Along along, int fixed_length = 0>
struct BlockedChunks {
  using Config = typename Problem::Config;
  static constexpr int W = Config::lanes;
  static constexpr bool shares_segment = along == Along::elements;

  template <class Access>
  static constexpr Step lane_step =
      shares_segment&& Access::element_step == Step::unit ? Step::other : step_along<Access, along>;
  template <class Access>
  static constexpr bool is_transposed = (W > 1) && (Access::role != Role::induction) &&
                                        (Access::element_step == Step::unit) &&
                                        (lane_step<Access> == Step::other) &&
                                        (Access::bytes <= most_transposed_record_bytes);
  /// The lanes' chunks are one range of memory whose size is known.
  template <class Access>
  static constexpr bool is_packed = fixed_length > 0 && Access::packed;

  RegularTask<Problem>& task;
  Addresses<Problem> at;  // of the first lane's first element
  int count;              // of lanes
  int length;             // from 1 to `max_chunk`
  i64 first;              // the index of the first lane's first element
  /// How many elements the lanes have folded before, in a range of memory that they share.
  i64 done = 0;
  /// The lanes fold nothing else, so what the first phase transposed is still there.
  bool is_only = false;

  template <class Phase>
  SF_INLINE auto fold(const SegmentOf<Problem>& segment, Prefix<Problem, Phase, W>& prefix) {
    // Packed rows of a power of two are written several to a register.
    constexpr bool shares_registers = fixed_length > 0 && (fixed_length & fixed_length - 1) == 0;
    const int row_length = shares_registers ? count * length : length;
    ChunkOutputs<Phase, Along::elements, !shares_segment> outputs(
        task, at, shares_segment || is_only ? row_length : 0);
    Phase::inputs([&](auto access) SF_LAMBDA { transpose_input<Phase>(access); });
    Phase::outputs([&](auto access) SF_LAMBDA { clear_output(access); });

    const auto locate = [&](u64 k, int, int turn) SF_LAMBDA {
      prefetch<Phase>(k, turn);
      return StepLocation{*this, count, k, outputs.policy};
    };
    ChunkItems items(Phase{}, task, segment, prefix, locate, length, count, count);
    Chunk<Phase, W> chunk;
    chunk.template fold<Config::unroll>(task.context, 0, length,
                                        [&](u64 k, int, int turn)
                                            SF_LAMBDA { return items(k, count, turn); });

    Phase::outputs([&](auto access) SF_LAMBDA { write_output(access, outputs.policy); });
    outputs.send(task, count * length);
    prefix.end_chunk(task);
    auto firsts = add(uniform<W>(first), lane_offsets<W>(shares_segment ? length : 0, Whole<W>{}));
    return chunk.close(task.context, uniform<W>(length), firsts);
  }

 private:
  struct StepLocation {
    const BlockedChunks& chunks;
    int count;
    u64 k;
    WritePolicy policy;

    template <class Access>
    SF_INLINE void load(Access access, ElementOf<Problem>& element) const {
      if constexpr (is_transposed<Access>) {
        read_fields<Access>(element, chunks.transposed(access), k * Access::bytes);
      } else {
        sf::load<Access, lane_step<Access>>(element, chunks.address(access, k),
                                            chunks.lane_stride(access), count);
      }
    }
    template <class Access>
    SF_INLINE void store(Access access, const ElementOf<Problem>& element) const {
      if constexpr (is_transposed<Access>) {
        write_fields<Access>(element, chunks.transposed(access), k * Access::bytes);
      } else {
        sf::store<Access, lane_step<Access>>(element, chunks.address(access, k),
                                             chunks.lane_stride(access), count, policy);
      }
    }
  };

  template <class Access>
  SF_INLINE u64 address(Access access, u64 k) const {
    return at(access) + k * task.space.template element_stride<Access>();
  }
  template <class Access>
  SF_INLINE i64 lane_stride(Access) const {
    return shares_segment ? length * task.space.template element_stride<Access>()
                          : task.space.template segment_stride<Access>();
  }
  template <class Access>
  SF_INLINE Words* transposed(Access) const {
    return reinterpret_cast<Words*>(task.workspace + Addresses<Problem>::template index_of<Access> *
                                                         W * transposed_bytes);
  }

  /// Where step `k` would be if the lanes read in address order, which is how they prefetch.
  template <class Access>
  SF_INLINE u64 in_address_order(Access access, u64 k) const {
    constexpr bool is_shared =
        is_transposed<Access> && (shares_segment || Access::packed || Problem::element_rank > 1);
    return address(access, k) + (is_shared ? (done + k) * (W - 1) * Access::bytes : 0);
  }

  template <class Phase>
  SF_INLINE void prefetch(u64 k, int turn) const {
    // Narrow elements are prefetched as they are transposed. Doing so again costs them 5 to 15%.
    bool has_wide = Problem::phase_count > 1;
    Phase::inputs([&]<class Access>(Access) SF_LAMBDA {
      has_wide |= Access::role == Role::input && (!is_transposed<Access> || Access::bytes >= 4);
    });
    if (!has_wide) return;
    const auto address = [&](auto access) SF_LAMBDA { return in_address_order(access, k); };
    task.template prefetch_ahead<Phase, Along::elements>(address, turn);
    if constexpr (!shares_segment)
      task.template prefetch_ahead<Phase, Along::segments>(address, turn);
  }

  template <class Phase, class Access>
  SF_INLINE void transpose_input(Access access) const {
    if constexpr (is_transposed<Access>) {
      bool is_there = false;
      PhaseOf<Problem, 0>::inputs([&]<class Other>(Other)
                                      SF_LAMBDA { is_there |= is_same<Other, Access>; });
      if (phase_number<Problem, Phase>() > 0 && is_there && is_only) return;
      // The steps prefetch the same lines. Without this too, sums of 8 or 16 take over 30% longer.
      constexpr bool prefetches = Config::prefetches && Problem::phase_count == 1;
      const u64 ahead = in_address_order(access, 0) + task.prefetch_distance(access);
      if constexpr (is_packed<Access>) {
        if (count == W)
          return load_packed_rows<fixed_length * Access::bytes, prefetches>(transposed(access),
                                                                            at(access), ahead);
      }
      load_rows<prefetches>(transposed(access), {at(access), lane_stride(access), count},
                            length * Access::bytes, ahead);
    }
  }

  template <class Access>
  SF_INLINE void clear_output(Access access) const {
    bool fills_words = false;
    Access::fields([&]<class T, int offset>(Field<T, offset>)
                       SF_LAMBDA { fills_words = sizeof(T) >= 4 && sizeof(T) == Access::bytes; });
    if (!is_transposed<Access> || fills_words) return;
    for (int i = 0; i < ceil_divide(length * Access::bytes, 4); ++i)
      transposed(access)[i] = Words{};
  }

  template <class Access>
  SF_INLINE void write_output(Access access, WritePolicy policy) const {
    if constexpr (is_transposed<Access>) {
      if constexpr (is_packed<Access>) {
        if (count == W)
          return store_packed_rows<fixed_length * Access::bytes>(transposed(access), at(access),
                                                                 policy);
      }
      store_rows(transposed(access), {at(access), lane_stride(access), count},
                 length * Access::bytes, policy);
    }
  }
};

}  // namespace sf
