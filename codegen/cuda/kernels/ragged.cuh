// Ragged: a warp walks one part of the path, a tile at a time, and waits for no other warp.
//
// Tiles inside one segment are folded plainly. In any other, each lane takes consecutive elements:
//   1. A lane per segment marks, in shared memory, where its *piece* of the tile starts.
//   2. A lane folds its elements, starts again at each mark, and leaves every running value in
//      shared memory. A scan joins the pieces that cross lanes.
//   3. A lane per segment picks up the value at the end of its piece, and finishes the segment.
// No step branches on a length, and offsets, elements and results all move in whole sectors.
//
// Config: `count` elements per lane in vectors of `vector`; `has_columns`; `finishes` if a segment
// has a result; `mark_pitch`, the bytes of a run's marks; and `warp_bytes` of shared memory.
#pragma once

#include "codegen/cuda/kernels/carries.cuh"
#include "codegen/cuda/kernels/collective.cuh"

namespace sf {

template <class Problem, class Config>
class RaggedWarp {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;

  SF_DEVICE RaggedWarp(Path<Problem, Config>& path, u32 number, i64 column)
      : path_(path),
        thread_(path.thread),
        number_(number),
        column_(column),
        part_(find_part(path, number)),
        carry_(identity()) {}

  SF_DEVICE void run() {
    clear_marks();
    sync_warp();
    do {
      if (tile_ >= part_.begin) {
        const int tiles = (minimum(part_.end_of(path_, next_), part_.end) - tile_) / tile_length;
        if (tiles > 0) fold_plain_tiles(tiles);
      }
      fold_tile();
      tile_ += tile_length;
    } while (tile_ < part_.end);

    if (!has_carries()) return;
    const Tree carries(path_, column_);
    if (lane_ == 0) carries.put_tail(number_, &carry_, part_.ends > 0 ? part_.first_segment : -1);
    if (carries.completes(number_ / warp_size)) carries.merge(number_ / warp_size);
  }

 private:
  static constexpr int count = Config::count;
  static constexpr int vector = Config::vector;
  static constexpr int tile_length = warp_size * count;
  /// A lane's consecutive elements. If nothing is folded, lanes take turns and fill whole sectors.
  static constexpr int run_length = Phase::reduces ? count : vector;
  static constexpr int runs = count / run_length;
  /// Rounds of 32 offsets that are loaded together. A tile of very short segments then waits for
  /// memory two or three times.
  static constexpr int offset_rounds = 4;

  using Tree = Carries<Problem, Config, false>;
  using Local = typename Phase::template Local<1>;
  /// 0, or one more than the number of the segment whose piece starts here, if the map needs that.
  using Mark = Conditional<Phase::uses_segment, u32, u8>;
  using Marks = Several<Mark, run_length>;
  using Lanes = Batch<Problem, count, vector, Phase::reduces ? vector : warp_size * vector>;

  SF_DEVICE static Part find_part(const Path<Problem, Config>& path, i64 number) {
    constexpr int half_bits = 4;  // each half of the warp finds one end
    const Cut own = path.cut(number + (lane_index() >> half_bits), half_bits);
    const Cut from = shuffle(own, 0);
    const i64 skipped = (from.position - path.arguments.aligned_position) & (count - 1);
    return {from, shuffle(own, 1 << half_bits), from.position - skipped};
  }

  SF_DEVICE State identity() const { return thread_.template identity<Phase>(); }
  SF_DEVICE State combine(const State& left, const State& right) const {
    return thread_.template combine<Phase>(left, right);
  }
  SF_DEVICE bool has_carries() const { return Phase::reduces && path_.arguments.parts > 1; }
  /// The index of a position within the segment `next_`.
  SF_DEVICE i64 index_in_next(int position) const {
    return part_.origin + position - path_.offset(part_.first_segment + next_);
  }

  // Shared memory. Places count from the start of the tile.

  SF_DEVICE u32 mark_address(u32 place) const {
    return shared_ + place / run_length * Config::mark_pitch + place % run_length * sizeof(Mark);
  }
  /// Transposed and padded, so that neither lanes nor neighbouring places share banks.
  SF_DEVICE u32 local_address(u32 lane, u32 i) const {
    return shared_ + warp_size * Config::mark_pitch +
           (i * (warp_size + 1) + lane) * record_bytes<Local>;
  }
  SF_DEVICE u32 own_marks(int run) const {
    return mark_address((run * warp_size + lane_) * run_length);
  }
  SF_DEVICE void clear_marks() const {
    unrolled<runs>([&](int run) { store_record(Shared{}, own_marks(run), Marks{}); });
  }

  SF_DEVICE void put_mark(int place, int segment) const {
    const u32 address = mark_address(place);
    const Mark mark = Phase::uses_segment ? segment + 1 : 1;
    if constexpr (Problem::checked) {
      store_shared(address, mark);
    } else if constexpr (Phase::uses_segment) {
      atomic_shared<Atomic::max>(address, mark);  // several segments may claim to start here
    } else {
      atomic_shared<Atomic::bit_or>(address & ~3u, u32(mark) << address % 4 * 8);
    }
  }

  SF_DEVICE void fold_plain_tiles(int tiles) {
    constexpr bool interleaves = Phase::commutative;
    using Plain = Batch<Problem, count, vector, interleaves ? warp_size * vector : vector>;
    const int end = tile_ + tiles * tile_length;
    const auto segment = path_.enter_around(part_.first_segment + next_, column_,
                                            part_.origin + tile_, part_.origin + end);
    const int own = lane_ * (interleaves ? vector : count);
    const i64 own_index = index_in_next(own);
    if (lane_ != 0) carry_ = identity();
    SF_NO_UNROLL for (; tile_ < end; tile_ += tile_length) {
      Plain batch(thread_.space, column_, part_.origin + tile_ + own);
      Chunk<Phase> chunk;
      unrolled<count>([&](int i) {
        chunk.add(thread_, thread_.template map<Phase>(segment, batch.elements[i]),
                  Plain::offset(i), i == 0);
      });
      batch.store_outputs();
      State state = chunk.close(thread_, own_index + tile_);
      if constexpr (!interleaves) state = reduce_lanes<Phase>(thread_, state, warp_size);
      carry_ = combine(carry_, state);
    }
    if constexpr (Phase::reduces && interleaves)
      carry_ = reduce_lanes<Phase>(thread_, carry_, warp_size);
    if constexpr (Phase::reduces) carry_ = shuffle(carry_, 0);
  }

  /// The real elements of the tile, and what the steps pass on.
  struct Tile {
    int low;
    int high;
    /// The segment that is open after it.
    int open;
    /// The index of `low` in its segment.
    i64 low_index;
    /// The lane's last piece, with what earlier lanes hold of it.
    State tail;
  };

  struct Piece {
    int begin;
    int end;
  };

  /// Turns the ends of 32 segments into their pieces. `previous` is that of the round before.
  SF_DEVICE Piece next_piece(const Tile& tile, Piece previous, int segment_end) const {
    const int end = clamp(segment_end - tile_, tile.low, tile.high);
    return {shuffle(lane_ == warp_size - 1 ? previous.end : end, (lane_ - 1) & (warp_size - 1)),
            end};
  }

  SF_DEVICE void fold_tile() {
    Tile tile{maximum(part_.begin - tile_, 0), minimum(part_.end - tile_, tile_length), part_.ends,
              0, identity()};
    if (tile.low < tile.high) {
      Lanes batch(thread_.space, column_, part_.origin + tile_, lane_ * run_length, tile.low,
                  tile.high);
      if (part_.end_of(path_, next_) > tile_ + tile.low)
        tile.low_index = index_in_next(tile_ + tile.low);
      tile.open = mark_pieces(tile);
      sync_warp();
      Marks marks[runs];
      unrolled<runs>([&](int run) { marks[run] = load_record<Marks>(Shared{}, own_marks(run)); });
      ItemOf<Phase> items[count];
      if constexpr (Phase::uses_segment) {
        map_in_segments(tile, marks, batch, items);
      } else {
        unrolled<count>(
            [&](int i) { items[i] = thread_.template map<Phase>({}, batch.elements[i]); });
      }
      clear_marks();
      batch.store_outputs();
      if constexpr (Phase::reduces) tile.tail = fold_pieces(tile, marks[0], items);
      sync_warp();
    }
    if constexpr (Config::finishes) finish_pieces(tile);
    next_ = tile.open;
  }

  /// Returns the segment that is open after the tile.
  SF_DEVICE int mark_pieces(const Tile& tile) const {
    Piece piece{tile.low, tile.low};
    SF_NO_UNROLL for (int first = next_;;) {
      int ends[offset_rounds];
      unrolled<offset_rounds>(
          [&](int i) { ends[i] = part_.end_of(path_, first + i * warp_size + lane_); });
      SF_UNROLL for (int i = 0; i < offset_rounds; ++i, first += warp_size) {
        piece = next_piece(tile, piece, ends[i]);
        if (piece.begin < piece.end) put_mark(piece.begin, first + lane_);
        const u32 open = ballot(ends[i] > tile_ + tile.high);
        if (open != 0) return first + lowest_set_bit(open);
      }
    }
  }

  /// Each element enters its segment afresh. Those loads hit L1 and wait together, where loads
  /// made only at the marks would each wait for the one before.
  SF_DEVICE void map_in_segments(const Tile& tile, const Marks* marks, Lanes& batch,
                                 ItemOf<Phase>* items) {
    u32 mark = load_shared<u32>(mark_address(tile.low));  // also for the copies before it
    sync_warp();
    typename Thread<Problem>::Segment segments[count];
    unrolled<runs>([&](int run) {
      u32 last = 0;
      unrolled<run_length>([&](int i) { last = maximum(last, marks[run].at[i]); });
      const u32 marked = ballot(last != 0) & lanes_before();
      const u32 nearest = shuffle(last, highest_set_bit(marked | 1));
      if (run > 0) mark = shuffle(mark, warp_size - 1);
      if (marked != 0) mark = nearest;
      unrolled<run_length>([&](int i) {
        mark = maximum(mark, marks[run].at[i]);
        const int own = run * run_length + i;
        const i64 position = part_.origin + tile_ + batch.place(own);
        segments[own] =
            path_.enter_around(part_.first_segment - 1 + mark, column_, position, position + 1);
      });
    });
    unrolled<count>(
        [&](int i) { items[i] = thread_.template map<Phase>(segments[i], batch.elements[i]); });
  }

  /// The index within its segment of `place`, in the piece that starts at `begin`.
  SF_DEVICE static i64 index_of(const Tile& tile, int begin, int place) {
    return place - begin + (begin == tile.low ? tile.low_index : 0);
  }

  SF_DEVICE State fold_pieces(const Tile& tile, const Marks& marks,
                              const ItemOf<Phase>* items) const {
    Local local = Phase::template start<1>(thread_.context, items[0]);
    int start = 0;
    unrolled<count>([&](int i) {
      if (i > 0) {
        local = Phase::template step<1>(thread_.context, local, items[i], i - start);
        assign_if(marks.at[i] != 0, local, Phase::template start<1>(thread_.context, items[i]));
        start = select(marks.at[i] != 0, i, start);
      }
      store_record(Shared{}, local_address(lane_, i), local);
    });
    const u32 marked = ballot(start != 0 || marks.at[0] != 0);
    const int place = lane_ * count + start;
    const int begin = shuffle(place, highest_set_bit(marked & (2 * lanes_before() + 1)));
    const State own = Phase::template close<1>(thread_.context, local, count - start,
                                               index_of(tile, begin, place));
    return scan_lanes<Phase>(thread_, own, marked);
  }

  SF_DEVICE void finish_pieces(const Tile& tile) {
    Piece piece{tile.low, tile.low};
    State state;
    // Rounds start at a multiple of 8 segments, so that results fill whole sectors.
    const int start = next_ - int((part_.first_segment + next_) & 7);
    SF_NO_UNROLL for (int first = start; first <= tile.open; first += warp_size) {
      const int segment = first + lane_;
      state = segment == next_ ? carry_ : identity();
      if constexpr (Phase::reduces) {
        piece = next_piece(tile, piece, segment < next_ ? 0 : part_.end_of(path_, segment));
        state = add_piece(tile, piece, state);
      }
      if (segment < next_ || segment >= tile.open) continue;
      if (segment == 0 && has_carries()) {
        Tree(path_, column_).put_head(number_, &state);
      } else {
        path_.template finish<1>(part_.first_segment + segment, column_, &state);
      }
    }
    const int open_lane = (tile.open - start) % warp_size;
    if constexpr (Phase::reduces) carry_ = shuffle(state, open_lane);
  }

  SF_DEVICE State add_piece(const Tile& tile, Piece piece, State state) const {
    const u32 last = maximum(piece.end - 1, 0);
    const int lane = last / count;
    const State before = shuffle(tile.tail, maximum(lane - 1, 0));
    if (piece.begin >= piece.end) return state;
    const int start = maximum(piece.begin, lane * count);
    if (piece.begin < start) state = combine(state, before);
    const auto local = load_record<Local>(Shared{}, local_address(lane, last % count));
    return combine(state, Phase::template close<1>(thread_.context, local, piece.end - start,
                                                   index_of(tile, piece.begin, start)));
  }

  Path<Problem, Config>& path_;
  Thread<Problem>& thread_;
  const int lane_ = lane_index();
  const u32 shared_ = warp_index() * Config::warp_bytes;
  const u32 number_;
  const i64 column_;
  const Part part_;
  /// Where the tile starts, and the first segment that has not ended before it.
  int tile_ = 0;
  int next_ = 0;
  /// In every lane: what this part has folded of that segment.
  State carry_;
};

template <class Problem, class Config>
SF_DEVICE void ragged(const u64* words) {
  Path<Problem, Config> path(words);
  const i64 warp = i64(block_index()) * (Config::threads / warp_size) + warp_index();
  const i64 columns = Config::has_columns ? path.arguments.columns : 1;
  const i64 part = warp / columns;
  if (part < path.arguments.parts) RaggedWarp(path, u32(part), warp - part * columns).run();
}

}  // namespace sf
