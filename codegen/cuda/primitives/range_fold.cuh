// A group of up to 32 lanes folds a range of one segment's elements. Its `Config` is the
// `RangeFold` of range_fold.hpp.
//
// A range is split at the ends of runs. Each loop over the rest is peeled: a prologue of less than
// a vector, a body of aligned vectors, and an epilogue. The body goes by in tiles of `unroll`
// vectors per lane. The first lanes share the prologue and the epilogue.
#pragma once

#include "codegen/cuda/primitives/partials.cuh"
#include "codegen/cuda/primitives/running.cuh"

namespace sf {

/// For the pass that reduces a range before it is scanned.
template <class Config, class Scan>
struct ReducingConfig : Config {
  static constexpr int in_registers = false, ordered = !Scan::commutative;
};

template <class Problem, class Config>
class RangeFold {
 public:
  /// Of the elements or vectors in a range.
  using Count = Conditional<Config::counts_in_64_bits, u64, u32>;

  /// The whole warp makes the same calls, for ranges of one length. A group that is left over
  /// repeats a segment.
  SF_DEVICE RangeFold(Thread<Problem>& thread, i64 segment_index, int lanes)
      : thread_(thread), segment_index_(segment_index), lanes_(lanes) {
    thread.enter(segment_, segment_index);
  }
  SF_DEVICE RangeFold(Thread<Problem>& thread, i64 segment_index, int lanes,
                      const typename Thread<Problem>::Segment& entered)
      : thread_(thread), segment_index_(segment_index), lanes_(lanes), segment_(entered) {}

  /// What `count` elements from `first` add to a scan, in the first lane.
  template <class Scan>
  SF_DEVICE StateOf<Scan> reduce(i64 first, Count count) const {
    RangeFold<Problem, ReducingConfig<Config, Scan>> range(thread_, segment_index_, lanes_,
                                                           segment_);
    const auto state = range.template fold<Scan>(first, count, {});
    if constexpr (!Scan::commutative) return state;
    return warp_reduce(state, thread_.template combiner<Scan>(), lanes_);
  }

  /// Folds `count` elements from `first`. If `ordered`, the group's first lane has their state.
  /// Otherwise each lane has that of its own elements.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold(i64 first, Count count, Running<Problem, Phase> running) {
    auto state = thread_.template identity<Phase>();
    if constexpr (one_at_a_time && !Scans<Phase>) {
      SF_NO_UNROLL for (Count i = lane_; i < count; i += lanes_) {
        const auto where = [&]<class Access>(Access) { return address<Access>(first, i); };
        state = thread_.template combine<Phase>(
            state, thread_.template fold_one<Phase>(segment_, first + i, where));
      }
    } else if constexpr (!splits_at_runs) {
      if (count != 0) state = fold_peeled(running, first, count, first);
    } else {
      const i64 run_length = thread_.space.run_length();
      SF_NO_UNROLL for (const i64 end = first + count; first < end;) {
        const i64 position = u64(first) % run_length;
        const i64 length = minimum(end - first, run_length - position);
        state =
            thread_.template combine<Phase>(state, fold_peeled(running, first, length, position));
        first += length;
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
  static constexpr int peel = Config::peel;
  static constexpr bool splits_at_runs = Problem::element_rank > 1 && !Config::short_runs;
  /// A tile would be one element per lane, as for a costly map, and no lane or phase needs it. A
  /// plain loop compiles sooner, and runs 8% fewer instructions for Black-Scholes.
  static constexpr bool one_at_a_time =
      vector * Config::unroll == 1 && peel == 0 && !Config::ordered &&
      (!Config::in_registers || Problem::phase_count == 1) && !splits_at_runs;
  template <class Phase>
  static constexpr bool joins_tiles = Config::chunk_tiles > 1 && Phase::chunked;
  using Element = typename Thread<Problem>::Element;

  /// Of `count` vectors from the element `first`, a lane takes `own`, `own + spacing`, ... Past the
  /// end it repeats the last, so `first` must be a real element even if `count` is 0.
  struct Tile {
    i64 first;
    int count;
    int own;
    int spacing;
  };

  /// `position` is that of `first` in its run.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_peeled(Running<Problem, Phase>& running, i64 first, Count count,
                                       i64 position) {
    if constexpr (peel == 0) {
      return fold_body(running, first, count / vector, count / vector);
    } else {
      const int before = int(minimum<Count>(count, prologue_length(first, position)));
      const int after = int((count - before) % vector);
      const Tile prologue{first, before, lane_ * peel, 1};
      const Tile epilogue{first + i64(count) - maximum(after, 1), after, lane_ * peel, 1};
      const auto body = [&] {
        return fold_body(running, first + before, (count - before) / vector, count / vector);
      };
      // Where it may, the body goes first, so that the ends take no registers during its loop.
      StateOf<Phase> state;
      if constexpr (!Scans<Phase>) state = body();
      load<Phase>(prologue, prologue_);
      load<Phase>(epilogue, epilogue_);
      const auto leading = fold_tile<true>(running, prologue, prologue_, vector / peel);
      if constexpr (Scans<Phase>) state = body();
      state = thread_.template combine<Phase>(leading, state);
      return thread_.template combine<Phase>(
          state, fold_tile<true>(running, epilogue, epilogue_, vector / peel));
    }
  }

  SF_DEVICE int prologue_length(i64 first, i64 position) const {
    if constexpr (Config::aligned_bytes == 0) {
      return int(-position & (vector - 1));
    } else {
      constexpr int alignment = alignment_of(vector * Config::aligned_bytes);
      u32 start = 0;
      const auto consider = [&]<class Access>(Access) {
        if constexpr (Access::role != Role::induction && Access::element_step == Step::unit &&
                      Access::bytes == Config::aligned_bytes && Access::alignment >= alignment) {
          start = u32(address<Access>(first, 0));
        }
      };
      for_each_phase<Problem>([&](auto phase) {
        phase.outputs(consider);
        phase.inputs(consider);
      });
      return -start % alignment / Config::aligned_bytes;
    }
  }

  /// Every other phase does, and so starts with what the caches still hold. Modelled: 18% for the
  /// softmax of 2^17 floats.
  template <class Phase>
  SF_DEVICE static constexpr bool goes_backwards() {
    if constexpr (Config::ordered || Scans<Phase> || IsScan<Phase>) {
      return false;
    } else {
      return phase_index<Problem, Phase>() % 2 == 1;
    }
  }

  /// `most_vectors` is the same in all groups of the warp, which must loop alike.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_body(Running<Problem, Phase>& running, i64 first, Count vectors,
                                     Count most_vectors) {
    if constexpr (Config::in_registers) {
      return load_and_fold(running, first, int(vectors));
    } else {
      constexpr bool backwards = goes_backwards<Phase>();
      using Position = Signed<sizeof(Count)>;
      const Position tile_vectors = lanes_ * Config::unroll;
      const Position last =
          backwards ? (maximum<Count>(most_vectors, 1) - 1) / tile_vectors * tile_vectors : 0;
      auto state = thread_.template identity<Phase>();
      Count done = 0;
      if constexpr (joins_tiles<Phase>) {
        done = vectors / tile_vectors * tile_vectors;
        state = fold_whole_tiles<Phase>(first, done);
      }
      SF_NO_UNROLL for (; done < most_vectors; done += tile_vectors) {
        const Position start = backwards ? last - done : done;
        const int count = int(minimum(Position(vectors) - start, tile_vectors));
        state = thread_.template combine<Phase>(
            state, load_and_fold(running, first + i64(start) * vector, count));
      }
      return state;
    }
  }

  /// A chunk spans `chunk_tiles` tiles.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_whole_tiles(i64 first, Count vectors) {
    const int tile_vectors = lanes_ * Config::unroll;
    auto state = thread_.template identity<Phase>();
    SF_NO_UNROLL for (Count done = 0; done < vectors;) {
      const i64 start = first + i64(done) * vector;
      const int length = int(minimum<Count>(vectors - done, Config::chunk_tiles * tile_vectors));
      Chunk<Phase> chunk;
      SF_NO_UNROLL for (int at = 0; at < length; at += tile_vectors) {
        load<Phase>({start + at * vector, tile_vectors, lane_, lanes_}, body_);
        SF_UNROLL for (int u = 0; u < Config::unroll; ++u) {
          chunk.template fold<vector>(thread_, segment_, body_[u], (at + u * lanes_) * vector,
                                      u == 0 && at == 0);
        }
      }
      state = thread_.template combine<Phase>(state, chunk.close(thread_, start + lane_ * vector));
      done += length;
    }
    return state;
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> load_and_fold(Running<Problem, Phase>& running, i64 first, int vectors) {
    bool has_vectors = peel == 0 || Config::in_registers || vectors > 0;
    if constexpr (Scans<Phase> && peel != 0) {
      // The groups of a warp scan together. One that has ended takes a copy of its last vector.
      has_vectors = ballot(has_vectors) != 0;
      if (vectors == 0) first -= vector;
    }
    const Tile tile{first, vectors, Config::ordered ? lane_ * Config::unroll : lane_,
                    Config::ordered ? 1 : lanes_};
    auto state = thread_.template identity<Phase>();
    if (has_vectors) {
      load<Phase>(tile, body_);
      state = fold_tile<Config::ordered != 0>(running, tile, body_, 1);
    }
    return in_order<Phase>(state, lanes_);
  }

  template <class Phase, int unroll, int width>
  SF_DEVICE void load(const Tile& tile, Element (&elements)[unroll][width]) const {
    const auto load_access = [&](auto access) {
      SF_UNROLL for (int u = 0; u < unroll; ++u) transfer_vector(access, tile, u, elements[u]);
    };
    if constexpr (Config::in_registers && !is_first_phase<Problem, Phase>) {
      for_each_new_input<Problem, Phase>(load_access);
    } else {
      Phase::inputs(load_access);
    }
  }

  /// A lane's vectors are `adjacent` if the tile's spacing is 1.
  template <bool adjacent, class Phase, int unroll, int width>
  SF_DEVICE StateOf<Phase> fold_tile(Running<Problem, Phase>& running, const Tile& tile,
                                     Element (&elements)[unroll][width], int lanes) {
    const auto is_real = [&](int u) { return tile.own + u * tile.spacing < tile.count; };
    Chunk<Phase> chunk;
    SF_UNROLL for (int u = 0; u < unroll; ++u) {
      if constexpr (Scans<Phase>) {
        const auto element = [&](int i) -> Element& { return elements[u + i / width][i % width]; };
        const auto own = [&](int i) {
          return running.start_if(is_real(u + i / width), thread_, segment_, element(i));
        };
        if (u == 0 || !adjacent)
          running.template scan_lanes<(adjacent ? unroll : 1) * width>(thread_, lanes_, own,
                                                                       element);
        if (!is_real(u)) continue;
      }
      chunk.template fold_if<width>(u == 0 || is_real(u), thread_, segment_, elements[u],
                                    u * tile.spacing * width, u == 0);
      Phase::outputs([&](auto access) { transfer_vector(access, tile, u, elements[u]); });
    }
    auto state = thread_.template identity<Phase>();
    assign_if(tile.own < tile.count, state, chunk.close(thread_, tile.first + tile.own * width));
    return in_order<Phase>(state, lanes);
  }

  template <class Access, int width>
  SF_DEVICE void transfer_vector(Access, const Tile& tile, int u,
                                 Element (&elements)[width]) const {
    const int wanted = tile.own + u * tile.spacing;
    const int taken = in_place ? select(wanted < tile.count, wanted, tile.own)
                               : minimum(wanted, maximum(tile.count - 1, 0));
    thread_.template transfer_along<Access, width>(address<Access>(tile.first, i64(taken) * width),
                                                   elements);
  }

  /// Where order matters, lanes are reduced before they go on to later elements.
  template <class Phase>
  SF_DEVICE StateOf<Phase> in_order(const StateOf<Phase>& state, int lanes) const {
    if constexpr (Config::ordered && Phase::reduces)
      return warp_reduce(state, thread_.template combiner<Phase>(), lanes);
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
  int lane_ = thread_index() & (lanes_ - 1);
  typename Thread<Problem>::Segment segment_{};
  Element body_[Config::unroll][vector];
  Element prologue_[peel == 0 ? 1 : peel][1];
  Element epilogue_[peel == 0 ? 1 : peel][1];
};

}  // namespace sf
