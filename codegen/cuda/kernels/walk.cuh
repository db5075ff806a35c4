// A group of up to 32 lanes folds a range of one segment's elements.
//
// The range is cut into *spans* that do not cross the end of a run. A span is a head of less than
// a vector, a body of aligned vectors, and a tail. The body goes by in *tiles* of `unroll` vectors
// per lane; the first lanes share the head and the tail.
//
// Config:
//   vector, unroll
//   ordered       a lane's vectors are adjacent, and the lanes meet after every tile
//   edge          elements of a head or tail per lane; 0 if ranges and runs are whole vectors
//   anchor_bytes  the body is aligned for the accesses with records of this size and the best
//                 alignment; if 0, it starts a whole number of vectors into its run
//   short_runs    tiles cross the ends of runs, at the cost of a division per vector
//   huge          a segment has 2^31 elements or more
//   resident      the range is one tile, which stays in registers from phase to phase; if it
//                 has edges, it is empty or as long as two vectors, so that it has a body
#pragma once

#include "codegen/cuda/kernels/collective.cuh"

namespace sf {

template <class Problem, class Config>
class Walk {
 public:
  /// Of the elements or vectors in a range.
  using Count = Conditional<Config::huge, u64, u32>;

  /// The whole warp makes the same calls, for ranges of one length. A group that is left over
  /// repeats a segment.
  SF_DEVICE Walk(Thread<Problem>& thread, i64 segment_index, int lanes)
      : thread_(thread),
        segment_index_(segment_index),
        lanes_(lanes),
        lane_(thread_index() & (lanes - 1)) {
    thread.enter(segment_, segment_index);
  }

  /// Folds `count` elements from `first`. If `ordered`, the group's first lane has their state.
  /// Otherwise each lane has that of its share.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold(i64 first, Count count) {
    auto state = thread_.template identity<Phase>();
    if constexpr (one_at_a_time) {
      SF_NO_UNROLL for (Count i = lane_; i < count; i += lanes_) {
        Element element;
        Phase::inputs(
            [&]<class Access>(Access) { load_one<Access>(address<Access>(first, i), element); });
        const auto item = thread_.template map<Phase>(segment_, element);
        Phase::outputs(
            [&]<class Access>(Access) { store_one<Access>(address<Access>(first, i), element); });
        state =
            thread_.template combine<Phase>(state, thread_.template lift<Phase>(item, first + i));
      }
    } else if constexpr (is_one_span) {
      if (count != 0) state = fold_span<Phase>(first, count, first);
    } else {
      const i64 run_length = thread_.space.run_length();
      SF_NO_UNROLL for (const i64 end = first + count; first < end;) {
        const i64 position = u64(first) % run_length;
        const i64 span = minimum(end - first, run_length - position);
        state = thread_.template combine<Phase>(state, fold_span<Phase>(first, span, position));
        first += span;
      }
    }
    return state;
  }

  /// Every lane that runs a later phase calls this, with the state of the whole segment.
  template <class Phase>
  SF_DEVICE void finish(const StateOf<Phase>& state, bool stores_results) {
    thread_.template finish<Phase>(segment_, state);
    if (stores_results) thread_.template store_results<Phase>(segment_, segment_index_);
  }

 private:
  static constexpr int vector = Config::vector;
  static constexpr int edge = Config::edge;
  static constexpr bool is_one_span = Problem::element_rank == 1 || Config::short_runs;
  /// A tile would be one element per lane, as for a costly map, and no lane or phase needs it. A
  /// plain loop then runs fewer instructions, and compiles sooner.
  static constexpr bool one_at_a_time = is_one_span && vector * Config::unroll == 1 && edge == 0 &&
                                        !Config::ordered &&
                                        (!Config::resident || Problem::phase_count == 1);
  using Element = typename Thread<Problem>::Element;

  /// Which of `count` vectors from the element `first` a lane takes: `own`, `own + spacing`, ...
  /// Past the end it maps and stores the last again and drops the items, since a branch would hold
  /// up its loads. So `first` must be a real element even if `count` is 0.
  struct Share {
    i64 first;
    int count;
    int own;
    int spacing;
  };

  /// `position` is that of `first` in its run.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_span(i64 first, Count count, i64 position) {
    if constexpr (edge == 0) {
      return fold_body<Phase>(first, count / vector, count / vector);
    } else {
      const int head_count = int(minimum<Count>(count, head_length(first, position)));
      const int tail_count = int((count - head_count) % vector);
      const Share head{first, head_count, lane_ * edge, 1};
      const Share tail{first + i64(count) - maximum(tail_count, 1), tail_count, lane_ * edge, 1};
      const auto load_edges = [&] {
        load<Phase>(head, head_);
        load<Phase>(tail, tail_);
      };
      // They go out with the loads of a single tile, but would only take registers from a loop.
      if constexpr (Config::resident) load_edges();
      auto state =
          fold_body<Phase>(first + head_count, (count - head_count) / vector, count / vector);
      if constexpr (!Config::resident) load_edges();
      state = thread_.template combine<Phase>(
          in_order<Phase>(fold_share<Phase>(head, head_), vector / edge), state);
      return thread_.template combine<Phase>(
          state, in_order<Phase>(fold_share<Phase>(tail, tail_), vector / edge));
    }
  }

  SF_DEVICE int head_length(i64 first, i64 position) const {
    if constexpr (Config::anchor_bytes == 0) {
      return int(-position & (vector - 1));
    } else {
      constexpr int alignment = alignment_of(vector * Config::anchor_bytes);
      u32 anchor = 0;
      const auto consider = [&]<class Access>(Access) {
        if constexpr (Access::role != Role::induction && Access::element_step == Step::unit &&
                      Access::bytes == Config::anchor_bytes && Access::alignment >= alignment) {
          anchor = u32(address<Access>(first, 0));
        }
      };
      for_each_phase<Problem>([&](auto phase) {
        phase.outputs(consider);
        phase.inputs(consider);
      });
      return -anchor % alignment / Config::anchor_bytes;
    }
  }

  /// `most_vectors` is the same in all groups of the warp, which must loop alike.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_body(i64 first, Count vectors, Count most_vectors) {
    if constexpr (Config::resident) {
      return fold_tile<Phase>(first, int(vectors));
    } else {
      // Every other phase goes backwards, and so starts with what the caches still hold.
      constexpr bool backwards = !Config::ordered && phase_index<Problem, Phase>() % 2 == 1;
      using Position = Signed<sizeof(Count)>;
      const Position tile_vectors = lanes_ * Config::unroll;
      const Position last =
          backwards ? (maximum<Count>(most_vectors, 1) - 1) / tile_vectors * tile_vectors : 0;
      auto state = thread_.template identity<Phase>();
      SF_NO_UNROLL for (Count done = 0; done < most_vectors; done += tile_vectors) {
        const Position start = backwards ? last - done : done;
        const int count = int(minimum(Position(vectors) - start, tile_vectors));
        state = thread_.template combine<Phase>(
            state, fold_tile<Phase>(first + i64(start) * vector, count));
      }
      return state;
    }
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_tile(i64 first, int vectors) {
    const Share tile{first, vectors, Config::ordered ? lane_ * Config::unroll : lane_,
                     Config::ordered ? 1 : lanes_};
    auto state = thread_.template identity<Phase>();
    if (edge == 0 || Config::resident || vectors > 0) {
      load<Phase>(tile, body_);
      state = fold_share<Phase>(tile, body_);
    }
    return in_order<Phase>(state, lanes_);
  }

  template <class Phase, int slots, int width>
  SF_DEVICE void load(const Share& share, Element (&elements)[slots][width]) const {
    const auto load_access = [&](auto access) {
      SF_UNROLL for (int slot = 0; slot < slots; ++slot)
          transfer(access, share, slot, elements[slot]);
    };
    if constexpr (Config::resident) {
      for_each_new_input<Problem, Phase>(load_access);
    } else {
      Phase::inputs(load_access);
    }
  }

  template <class Phase, int slots, int width>
  SF_DEVICE StateOf<Phase> fold_share(const Share& share, Element (&elements)[slots][width]) {
    Chunk<Phase> chunk;
    SF_UNROLL for (int slot = 0; slot < slots; ++slot) {
      Chunk<Phase> longer = chunk;
      SF_UNROLL for (int i = 0; i < width; ++i) {
        const auto item = thread_.template map<Phase>(segment_, elements[slot][i]);
        longer.add(thread_, item, slot * share.spacing * width + i, slot + i == 0);
      }
      chunk.extend_if(slot == 0 || share.own + slot * share.spacing < share.count, longer);
      Phase::outputs([&](auto access) { transfer(access, share, slot, elements[slot]); });
    }
    auto state = thread_.template identity<Phase>();
    assign_if(share.own < share.count, state,
              chunk.close(thread_, share.first + share.own * width));
    return state;
  }

  template <class Access, int width>
  SF_DEVICE void transfer(Access, const Share& share, int slot, Element (&elements)[width]) const {
    const int taken = minimum(share.own + slot * share.spacing, maximum(share.count - 1, 0));
    transfer_records<Access, width, Access::element_step>(
        Cached{}, address<Access>(share.first, i64(taken) * width),
        thread_.space.template element_stride<Access>(), elements);
  }

  /// Where order matters, lanes meet before they go on to later elements.
  template <class Phase>
  SF_DEVICE StateOf<Phase> in_order(const StateOf<Phase>& state, int lanes) const {
    if constexpr (Config::ordered && Phase::reduces)
      return reduce_lanes<Phase>(thread_, state, lanes);
    return state;
  }

  /// Of the element `index + offset`.
  template <class Access>
  SF_DEVICE u64 address(i64 index, i64 offset) const {
    const auto& space = thread_.space;
    const u64 base = space.template address<Access>(segment_index_);
    if constexpr (Config::short_runs) return base + element_offset<Access>(space, index + offset);
    const u64 start = base + element_offset<Access>(space, index);
    return (Access::role == Role::induction ? start : computed_once(start)) +
           offset * space.template element_stride<Access>();
  }

  Thread<Problem>& thread_;
  i64 segment_index_;
  int lanes_;
  int lane_;
  typename Thread<Problem>::Segment segment_{};
  Element body_[Config::unroll][vector];
  Element head_[edge == 0 ? 1 : edge][1];
  Element tail_[edge == 0 ? 1 : edge][1];
};

}  // namespace sf
