// A warp takes one partition of the merge path, a tile at a time, and waits for no other warp.
//
// Tiles inside one segment are folded plainly. Any other is a segmented scan, in which each lane
// takes consecutive elements. A *fragment* is what a segment has of the tile.
//   1. A lane per segment sets a head flag, in shared memory, where its fragment starts.
//   2. A lane folds its elements, starts again at each flag, and leaves every running value in
//      shared memory. A warp scan joins the fragments that cross lanes.
//   3. A lane per segment picks up the value at the end of its fragment, and finishes the segment.
// No step branches on a length, and offsets, elements and results are all coalesced.
#pragma once

#include "codegen/cuda/ragged/partition.cuh"

namespace sf {

template <class Problem, class Config>
class RaggedWarp {
 public:
  SF_DEVICE explicit RaggedWarp(const Partition<Problem, Config>& partition)
      : partition_(partition) {}

  SF_DEVICE void run() {
    clear_flags();
    sync_warp();
    if constexpr (Scans<Phase>) start_scan();
    do {
      if (tile_ >= partition_.begin) {
        const int tiles = (minimum(partition_.end_of(next_), partition_.end) - tile_) / tile_length;
        if (tiles > 0) fold_plain_tiles(tiles);
      }
      fold_tile();
      tile_ += tile_length;
    } while (tile_ < partition_.end);

    if (!partition_.has_carries()) return;
    if (lane_ == 0) partition_.put_carry(&carry_);
    const CarryTree tree(partition_.path, partition_.column);
    const u32 parent = partition_.number / warp_size;
    if (tree.completes(parent, 0, partition_.path.arguments.partitions)) tree.merge(parent);
  }

 private:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  using Local = typename Phase::template Local<1>;

  static constexpr int count = Config::count;
  static constexpr int vector = Config::vector;
  static constexpr int tile_length = warp_size * count;
  static constexpr WarpMemory memory{count, vector, Phase::reduces, uses_segment<Phase>,
                                     record_bytes<Local>};
  static constexpr int consecutive = memory.consecutive();
  static constexpr int flag_pitch = memory.flag_pitch(), locals = memory.locals();
  static constexpr int local_pitch = memory.local_pitch(), warp_bytes = memory.bytes();
  static constexpr int stripes = count / consecutive;

  /// 0, or else 1 or one more than the number of the segment whose fragment starts here.
  using Flag = Unsigned<memory.flag_bytes()>;
  using Flags = Several<Flag, consecutive>;
  using Held = ThreadTile<Problem, count, vector, Phase::reduces ? vector : warp_size * vector>;

  // Shared memory. Places count from the start of the tile.

  SF_DEVICE u32 flag_address(u32 place) const {
    return shared_ + place / consecutive * flag_pitch + place % consecutive * sizeof(Flag);
  }
  SF_DEVICE u32 local_address(u32 lane, u32 i) const {
    return shared_ + locals + i * local_pitch + lane * record_bytes<Local>;
  }
  SF_DEVICE u32 own_flags(int stripe) const {
    return flag_address((stripe * warp_size + lane_) * consecutive);
  }
  SF_DEVICE void clear_flags() const {
    unrolled<stripes>([&](int stripe) { store_record(Shared{}, own_flags(stripe), Flags{}); });
  }

  SF_DEVICE void set_flag(int place, int segment) const {
    const u32 address = flag_address(place);
    const Flag flag = uses_segment<Phase> ? segment + 1 : 1;
    if constexpr (Problem::checked) {
      store_shared(address, flag);
    } else if constexpr (uses_segment<Phase>) {
      atomic_shared<Atomic::max>(address, flag);  // several segments may claim to start here
    } else {
      atomic_shared<Atomic::bit_or>(address & ~3u, u32(flag) << address % 4 * 8);
    }
  }

  SF_DEVICE void fold_plain_tiles(int tiles) {
    // Lanes then need no reduction after each tile. Modelled: 84% for the variance of floats.
    constexpr bool striped = Phase::commutative;
    using Plain = ThreadTile<Problem, count, vector, striped ? warp_size * vector : vector>;
    const int end = tile_ + tiles * tile_length;
    const auto segment = partition_.enter(next_, 0, tile_, end);
    const int own = lane_ * (striped ? vector : count);
    const i64 own_index = partition_.index_in(next_, own);
    if (lane_ != 0) carry_ = thread_.identity();
    if (own_index + tile_ <= own) running_.restart(thread_);
    SF_NO_UNROLL for (; tile_ < end; tile_ += tile_length) {
      Plain held(thread_, partition_.column, partition_.origin + tile_ + own);
      Chunk<Phase> chunk;
      SF_UNROLL for (int i = 0; i < count; i += vector) {
        if constexpr (Scans<Phase>) {
          const auto element = [&](int j) -> auto& { return held.elements[i + j]; };
          const auto start = [&](int j) {
            return running_.start_if(true, thread_, segment, element(j));
          };
          if (striped || i == 0)
            running_.template scan_lanes<striped ? vector : count>(thread_, warp_size, start,
                                                                   element);
        }
        chunk.template fold<vector>(thread_, segment, held.elements + i, Plain::offset(i), i == 0);
      }
      held.store_outputs();
      State state = chunk.close(thread_, own_index + tile_);
      if constexpr (!striped) state = warp_reduce(state, thread_.combiner());
      carry_ = thread_.combine(carry_, state);
    }
    if constexpr (Phase::reduces && striped) carry_ = warp_reduce(carry_, thread_.combiner());
    if constexpr (Phase::reduces) carry_ = shuffle(carry_, 0);
  }

  SF_DEVICE void start_scan() {
    using Scan = typename Phase::Scan;
    constexpr bool striped = Scan::commutative;
    using Open = ThreadTile<Problem, count, vector, striped ? warp_size * vector : vector, Scan>;
    const auto combine = thread_.template combiner<Scan>();
    const int begin = partition_.open_begin();
    const int end = partition_.end;
    auto open = thread_.template identity<Scan>();
    if (begin < end && partition_.number + 1 < partition_.path.arguments.partitions) {
      const auto segment = partition_.enter(partition_.ends, 0, begin, end);
      SF_NO_UNROLL for (int first = begin & -count; first < end; first += tile_length) {
        Open held(thread_, partition_.column, partition_.origin,
                  first + lane_ * (striped ? vector : count), begin, end);
        const auto fold = [&](bool is_whole) {
          const auto own = [&](int i) {
            return running_.start_if(is_whole || held.is_real(i), thread_, segment,
                                     held.elements[i]);
          };
          auto local = own(0);
          SF_UNROLL for (int i = 1; i < count; ++i) local =
              Scan::template join<1>(thread_.context, local, own(i));
          return running_.close(thread_, local);
        };
        const auto state = held.is_whole() ? fold(true) : fold(false);
        open = combine(open, striped ? state : warp_reduce(state, combine));
      }
      if constexpr (striped) open = warp_reduce(open, combine);
    }
    running_.carry = shuffle(partition_.template before<Scan, warp_size>(0, open), 0);
  }

  /// The real elements of the tile, and what the steps pass on.
  struct Tile {
    int low;
    int high;
    /// The segment that is open after it.
    int open;
    /// The index of `low` in its segment.
    i64 low_index;
    /// Of the lane's last fragment, up to the lane's end.
    State scanned;
  };

  struct Fragment {
    int begin;
    int end;
  };

  /// Turns the ends of 32 segments into their fragments. `previous` is that of the round before.
  SF_DEVICE Fragment next_fragment(const Tile& tile, Fragment previous, int segment_end) const {
    const int end = clamp(segment_end - tile_, tile.low, tile.high);
    return {shuffle(lane_ == warp_size - 1 ? previous.end : end, (lane_ - 1) & (warp_size - 1)),
            end};
  }

  SF_DEVICE void fold_tile() {
    Tile tile{maximum(partition_.begin - tile_, 0), minimum(partition_.end - tile_, tile_length),
              partition_.ends, 0, thread_.identity()};
    if (tile.low < tile.high) {
      Held held(thread_, partition_.column, partition_.origin + tile_, lane_ * consecutive,
                tile.low, tile.high);
      if (partition_.end_of(next_) > tile_ + tile.low)
        tile.low_index = partition_.index_in(next_, tile_ + tile.low);
      tile.open = flag_fragments(tile);
      sync_warp();
      Flags flags[stripes];
      unrolled<stripes>([&](int i) { flags[i] = load_record<Flags>(Shared{}, own_flags(i)); });
      typename Thread<Problem>::Segment segments[uses_segment<Phase> ? count : 1] = {};
      if constexpr (uses_segment<Phase>) enter_segments(tile, flags, held, segments);
      const auto segment = [&](int i) -> const auto& {
        return segments[uses_segment<Phase> ? i : 0];
      };
      if constexpr (Scans<Phase>) scan_tile(tile, flags, held, segment);
      ItemOf<Phase> items[count];
      unrolled<count>([&](int i) {
        items[i] = Scans<Phase> && !held.is_real(i) ? ItemOf<Phase>{}
                                                    : thread_.map(segment(i), held.elements[i]);
      });
      clear_flags();
      held.store_outputs();
      if constexpr (Phase::reduces) tile.scanned = scan_fragments(tile, flags[0], items);
      sync_warp();
    }
    if constexpr (Config::finishes) finish_fragments(tile);
    next_ = tile.open;
  }

  /// Returns the segment that is open after the tile.
  SF_DEVICE int flag_fragments(const Tile& tile) const {
    constexpr int rounds = tuning::offset_rounds;
    Fragment fragment{tile.low, tile.low};
    SF_NO_UNROLL for (int first = next_;;) {
      int ends[rounds];
      unrolled<rounds>([&](int i) { ends[i] = partition_.end_of(first + i * warp_size + lane_); });
      SF_UNROLL for (int i = 0; i < rounds; ++i, first += warp_size) {
        fragment = next_fragment(tile, fragment, ends[i]);
        if (fragment.begin < fragment.end) set_flag(fragment.begin, first + lane_);
        const u32 open = ballot(ends[i] > tile_ + tile.high);
        if (open != 0) return first + lowest_set_bit(open);
      }
    }
  }

  /// Each element enters its segment afresh. Those loads hit L1 and wait together, where loads
  /// made only at the flags would each wait for the one before.
  SF_DEVICE void enter_segments(const Tile& tile, const Flags* flags, const Held& held,
                                typename Thread<Problem>::Segment* segments) const {
    u32 flag = load_shared<u32>(flag_address(tile.low));  // also for the copies before it
    sync_warp();
    unrolled<stripes>([&](int stripe) {
      u32 last = 0;
      unrolled<consecutive>([&](int i) { last = maximum(last, flags[stripe].at[i]); });
      const u32 flagged = ballot(last != 0) & lanes_before();
      const u32 nearest = shuffle(last, highest_set_bit(flagged | 1));
      if (stripe > 0) flag = shuffle(flag, warp_size - 1);
      if (flagged != 0) flag = nearest;
      unrolled<consecutive>([&](int i) {
        flag = maximum(flag, flags[stripe].at[i]);
        const int own = stripe * consecutive + i;
        const int position = tile_ + held.place(own);
        segments[own] = partition_.enter(flag - 1, 0, position, position + 1);
      });
    });
  }

  SF_DEVICE void scan_tile(const Tile& tile, const Flags* flags, Held& held, auto segment) {
    if (tile.low_index <= 0) running_.restart(thread_);
    unrolled<stripes>([&](int stripe) {
      const int first = stripe * consecutive;
      u32 heads = 0;
      unrolled<consecutive>([&](int i) { heads |= u32(flags[stripe].at[i] != 0) << i; });
      // The first fragment has a flag too, but goes on from the carry.
      if (stripe == 0 && lane_ == tile.low / consecutive) heads &= ~(1u << tile.low % consecutive);
      const auto element = [&](int i) -> auto& { return held.elements[first + i]; };
      const auto own = [&](int i) {
        // Copies after the real elements reach none of them.
        return running_.start_if(stripe > 0 || lane_ * consecutive + i >= tile.low, thread_,
                                 segment(first + i), element(i));
      };
      running_.template scan_lanes<consecutive, true>(thread_, warp_size, own, element, heads);
    });
  }

  /// The state of `local`, which holds the places from `first` to `end` of the fragment at `begin`.
  SF_DEVICE State close(const Tile& tile, const Local& local, int begin, int first, int end) const {
    const i64 index = first - begin + (begin == tile.low ? tile.low_index : 0);
    return Phase::template close<1>(thread_.context, local, end - first, index);
  }

  SF_DEVICE State scan_fragments(const Tile& tile, const Flags& flags,
                                 const ItemOf<Phase>* items) const {
    Local local = Phase::template start<1>(thread_.context, items[0]);
    int start = 0;
    unrolled<count>([&](int i) {
      if (i > 0) {
        local = Phase::template step<1>(thread_.context, local, items[i], i - start);
        assign_if(flags.at[i] != 0, local, Phase::template start<1>(thread_.context, items[i]));
        start = select(flags.at[i] != 0, i, start);
      }
      store_record(Shared{}, local_address(lane_, i), local);
    });
    const u32 flagged = ballot(start != 0 || flags.at[0] != 0);
    const int place = lane_ * count + start;
    const int begin = shuffle(place, nearest_lane(flagged));
    return warp_scan(close(tile, local, begin, place, (lane_ + 1) * count), thread_.combiner(),
                     flagged);
  }

  SF_DEVICE void finish_fragments(const Tile& tile) {
    Fragment fragment{tile.low, tile.low};
    State state;
    // Rounds start at a multiple of 8 segments, so that results fill whole sectors.
    const int start = next_ - int((partition_.first_segment + next_) & 7);
    SF_NO_UNROLL for (int first = start; first <= tile.open; first += warp_size) {
      const int segment = first + lane_;
      state = segment == next_ ? carry_ : thread_.identity();
      if constexpr (Phase::reduces) {
        fragment = next_fragment(tile, fragment, segment < next_ ? 0 : partition_.end_of(segment));
        state = add_fragment(tile, fragment, state);
      }
      if (segment >= next_ && segment < tile.open) partition_.end_segment(segment, &state);
    }
    if constexpr (Phase::reduces) carry_ = shuffle(state, (tile.open - start) % warp_size);
  }

  SF_DEVICE State add_fragment(const Tile& tile, Fragment fragment, State state) const {
    const u32 last = maximum(fragment.end - 1, 0);
    const int lane = last / count;
    const State before = shuffle(tile.scanned, maximum(lane - 1, 0));
    if (fragment.begin >= fragment.end) return state;
    const int start = maximum(fragment.begin, lane * count);
    if (fragment.begin < start) state = thread_.combine(state, before);
    const auto local = load_record<Local>(Shared{}, local_address(lane, last % count));
    return thread_.combine(state, close(tile, local, fragment.begin, start, fragment.end));
  }

  const Partition<Problem, Config> partition_;
  Thread<Problem>& thread_ = partition_.path.thread;
  const int lane_ = lane_index();
  const u32 shared_ = warp_index() * warp_bytes;
  /// Where the tile starts, and the first segment that has not ended before it.
  int tile_ = 0;
  int next_ = 0;
  /// In every lane: what this partition has folded of that segment.
  State carry_ = thread_.identity();
  Running<Problem, Phase> running_;
};

template <class Problem, class Config>
SF_DEVICE void ragged(const u64* words) {
  MergePath<Problem, Config> path(words);
  const int block = take_ticket<RaggedArguments, Problem>(words);
  if (Scans<PhaseOf<Problem, 0>> && block < 0) return;
  const i64 warp = i64(block) * (Config::threads / warp_size) + warp_index();
  const i64 columns = Config::has_columns ? path.arguments.columns : 1;
  const i64 number = warp / columns;
  if (number >= path.arguments.partitions) return;
  constexpr int half_bits = 4;  // each half of the warp finds one end
  const Coordinate own = path.search(number + (lane_index() >> half_bits), half_bits);
  const Coordinate from = shuffle(own, 0);
  const int skipped = int(from.position - path.arguments.aligned_position) & (Config::count - 1);
  RaggedWarp(Partition(path, u32(number), warp - number * columns, from,
                       shuffle(own, 1 << half_bits), skipped))
      .run();
}

}  // namespace sf
