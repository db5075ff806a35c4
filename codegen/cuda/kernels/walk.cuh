// A group of up to 32 lanes folds a range of one segment's elements.
//
// The range is cut into *spans* that do not cross the end of a run. A span is a head of less than
// a vector, a body of aligned vectors, and a tail; the first lanes share the head and the tail.
// The body goes by in *tiles* of `unroll` vectors per lane, all loaded before the first is
// used. Past the end, a lane loads the last vector again, since a branch would hold up its loads.
//
// Config:
//   vector, unroll
//   ordered       a lane's vectors are adjacent, and the lanes meet after every tile
//   edge          elements of a head or tail per lane; 0 if ranges and runs are whole vectors
//   anchor_bytes  the body is aligned for the streams with records of this size and the best
//                 alignment; if 0, it starts a whole number of vectors into its run
//   short_runs    tiles cross the ends of runs, at the cost of a division per vector
//   resident      the range is one tile, which stays in registers from phase to phase
#pragma once

#include "codegen/cuda/kernels/collective.cuh"

namespace sf {

template <class Problem, class Config>
class Walk {
 public:
  /// The whole warp makes the same calls, for ranges of one length. A group that is left over
  /// repeats a segment with `is_real` unset, and stores nothing.
  SF_DEVICE Walk(Thread<Problem>& thread, i64 segment_index, bool is_real, int lanes)
      : thread_(thread),
        segment_index_(segment_index),
        is_real_(is_real),
        lanes_(lanes),
        lane_(thread_index() & (lanes - 1)) {
    thread.enter(segment_, segment_index);
  }

  /// Gives the state of the elements from `begin` to `end` to the group's first lane.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold(i64 begin, i64 end) {
    StateOf<Phase> state;
    if constexpr (Problem::element_rank == 1 || Config::short_runs) {
      state = fold_span<Phase>(begin, end - begin, begin);
    } else {
      state = thread_.template identity<Phase>();
      const i64 run_length = thread_.space.run_length();
      SF_NO_UNROLL while (begin < end) {
        const i64 position = u64(begin) % run_length;
        const i64 count = minimum(end - begin, run_length - position);
        state = thread_.template combine<Phase>(state, fold_span<Phase>(begin, count, position));
        begin += count;
      }
    }
    return Config::ordered ? state : across<Phase>(state, lanes_);
  }

  /// Every lane that runs a later phase calls this, with the state of the whole segment.
  template <class Phase>
  SF_DEVICE void finish(const StateOf<Phase>& state, bool stores_results) {
    thread_.template finish<Phase>(segment_, state);
    if (stores_results && is_real_) thread_.template store_results<Phase>(segment_, segment_index_);
  }

 private:
  static constexpr int vector = Config::vector;
  static constexpr int unroll = Config::unroll;
  static constexpr int edge = Config::edge;
  using Element = typename Thread<Problem>::Element;

  /// `position` is that of `first` in its run.
  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_span(i64 first, i64 count, i64 position) {
    if constexpr (edge == 0) {
      return fold_body<Phase>(first, u64(count) / vector, u64(count) / vector);
    } else {
      const int head = int(minimum<i64>(count, head_length(first, position)));
      const int tail = int(u64(count - head) % vector);
      const i64 tail_first = first + count - tail;
      load_edge<Phase>(first, head, head_);
      load_edge<Phase>(tail_first, tail, tail_);
      auto state = fold_body<Phase>(first + head, u64(count - head) / vector, u64(count) / vector);
      state = thread_.template combine<Phase>(fold_edge<Phase>(first, head, head_), state);
      return thread_.template combine<Phase>(state, fold_edge<Phase>(tail_first, tail, tail_));
    }
  }

  SF_DEVICE int head_length(i64 first, i64 position) const {
    if constexpr (Config::anchor_bytes == 0) {
      return int(-position & (vector - 1));
    } else {
      constexpr int alignment = alignment_of(vector * Config::anchor_bytes);
      u32 anchor = 0;
      const auto consider = [&](auto stream) {
        using Stream = decltype(stream);
        if constexpr (Stream::role != Role::counter && Stream::element_step == Step::unit &&
                      Stream::bytes == Config::anchor_bytes && Stream::alignment >= alignment) {
          anchor = u32(address<Stream>(first));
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
  SF_DEVICE StateOf<Phase> fold_body(i64 first, i64 vectors, i64 most_vectors) {
    if constexpr (Config::resident) {
      return fold_tile<Phase>(first, int(vectors));
    } else {
      const i64 tile_vectors = lanes_ * unroll;
      auto state = thread_.template identity<Phase>();
      SF_NO_UNROLL for (i64 done = 0; done < most_vectors; done += tile_vectors) {
        const int count = int(minimum(vectors - done, tile_vectors));
        state =
            thread_.template combine<Phase>(state, fold_tile<Phase>(first + done * vector, count));
      }
      return state;
    }
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_tile(i64 first, int vectors) {
    const int own = Config::ordered ? lane_ * unroll : lane_;
    const int spacing = Config::ordered ? 1 : lanes_;
    auto state = thread_.template identity<Phase>();
    if (own < vectors) {
      for_each_input<Phase>([&](auto stream) {
        using Stream = decltype(stream);
        u64 addresses[unroll];
        SF_UNROLL for (int u = 0; u < unroll; ++u) {
          addresses[u] = address<Stream>(first, minimum(own + u * spacing, vectors - 1));
        }
        SF_UNROLL for (int u = 0; u < unroll; ++u) {
          transfer_records<Stream, vector, Stream::element_step>(Cached{}, addresses[u],
                                                                 stride<Stream>(), body_[u]);
        }
      });
      Chunk<Phase> chunk;
      SF_UNROLL for (int u = 0; u < unroll; ++u) {
        if (u > 0 && own + u * spacing >= vectors) break;
        SF_UNROLL for (int i = 0; i < vector; ++i) {
          const auto item = thread_.template map<Phase>(segment_, body_[u][i]);
          chunk.add(thread_, item, u * spacing * vector + i, u + i == 0);
        }
        Phase::outputs([&](auto stream) {
          using Stream = decltype(stream);
          if (!is_real_) return;
          transfer_records<Stream, vector, Stream::element_step>(
              Global{}, address<Stream>(first, own + u * spacing), stride<Stream>(), body_[u]);
        });
      }
      state = chunk.close(thread_, first + own * vector);
    }
    return Config::ordered ? across<Phase>(state, lanes_) : state;
  }

  template <class Phase>
  SF_DEVICE void load_edge(i64 first, int count, Element* elements) const {
    for_each_input<Phase>([&](auto stream) {
      using Stream = decltype(stream);
      SF_UNROLL for (int i = 0; i < edge; ++i) {
        if (lane_ * edge + i < count)
          load_one<Stream>(address<Stream>(first + lane_ * edge + i), elements[i]);
      }
    });
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> fold_edge(i64 first, int count, Element* elements) {
    const int own = lane_ * edge;
    auto state = thread_.template identity<Phase>();
    if (own < count) {
      Chunk<Phase> chunk;
      SF_UNROLL for (int i = 0; i < edge; ++i) {
        if (own + i >= count) break;
        chunk.add(thread_, thread_.template map<Phase>(segment_, elements[i]), i, i == 0);
        Phase::outputs([&](auto stream) {
          using Stream = decltype(stream);
          if (is_real_) store_one<Stream>(address<Stream>(first + own + i), elements[i]);
        });
      }
      state = chunk.close(thread_, first + own);
    }
    return Config::ordered ? across<Phase>(state, vector / edge) : state;
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> across(const StateOf<Phase>& state, int lanes) const {
    if constexpr (Phase::reduces) return reduce_lanes<Phase>(thread_, state, lanes);
    return state;
  }

  template <class Phase, class F>
  SF_DEVICE static void for_each_input(F f) {
    if constexpr (Config::resident) {
      for_each_new_input<Problem, Phase>(f);
    } else {
      Phase::inputs(f);
    }
  }

  template <class Stream>
  SF_DEVICE i64 stride() const {
    return thread_.space.template element_stride<Stream>();
  }

  /// Of the element that lies `vectors` vectors after `index`.
  template <class Stream>
  SF_DEVICE u64 address(i64 index, u32 vectors = 0) const {
    const u64 base = thread_.space.template address<Stream>(segment_index_);
    if constexpr (Config::short_runs) {
      return base + element_offset<Stream>(thread_.space, index + vectors * vector);
    } else {
      return base + element_offset<Stream>(thread_.space, index) +
             vectors * u64(vector * stride<Stream>());
    }
  }

  Thread<Problem>& thread_;
  i64 segment_index_;
  bool is_real_;
  int lanes_;
  int lane_;
  typename Thread<Problem>::Segment segment_{};
  Element body_[unroll][vector];
  Element head_[edge == 0 ? 1 : edge];
  Element tail_[edge == 0 ? 1 : edge];
};

}  // namespace sf
