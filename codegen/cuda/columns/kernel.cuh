#pragma once

#include "codegen/cuda/columns/config.hpp"
#include "codegen/cuda/primitives/look_back.cuh"
#include "codegen/cuda/primitives/partials.cuh"
#include "codegen/cuda/primitives/staging.cuh"

namespace sf {

template <class Problem, class Config>
class ColumnBlock {
 public:
  SF_DEVICE ColumnBlock(Thread<Problem>& thread, int block) : thread_(thread), block_(block) {
    SF_UNROLL for (int i = 0; i < vector; ++i) {
      const u32 accumulator = thread_index() * vector + i;
      row_[i] = Config::flat || i == 0 ? accumulator / columns_ : row_[0];
      column_[i] = accumulator - row_[i] * columns_;
    }
  }

  SF_DEVICE void run() {
    if constexpr (Config::staged) load_staged<Problem>(*this);
    const bool is_real = row_[0] < rows_ && segment_index(0) < arguments_.segments;
    if (is_real) {
      Problem::segment_inputs([&](auto access) { transfer_segments(access); });
      SF_UNROLL for (auto& segment : segments_)
          Problem::template enter<1>(thread_.context, segment);
    }
    for_each_phase<Problem>([&]<class Phase>(Phase) {
      StateOf<Phase> states[vector];
      SF_UNROLL for (auto& state : states) state = thread_.template identity<Phase>();
      Running<Problem, Phase> running[vector];
      if constexpr (Scans<Phase>) start_scans<Phase>(running, is_real);
      if (is_real) fold<Phase>(states, running);
      if (!Phase::reduces && partition_ != 0) return;
      if constexpr (Config::combines && Phase::reduces) {
        if (!combine_blocks<Phase>(states)) return;
      }
      if (!is_real || (is_last_phase<Problem, Phase> && row_[0] != 0)) return;
      SF_UNROLL for (int i = 0; i < vector; ++i)
          thread_.template finish<Phase>(segments_[i], states[i]);
      if (row_[0] == 0) Phase::results([&](auto access) { transfer_segments(access); });
    });
    if constexpr (Config::staged) store_staged<Problem>(*this);
  }

  template <class Access>
  static constexpr bool stages =
      Config::staged&& Access::role != Role::induction&& Access::segment_step == Step::unit;

  template <class Access>
  SF_DEVICE Staged<Config::threads, false> staged(Access) const {
    const i64 first = partition_ * arguments_.partition_length;
    const int rows = int(minimum(arguments_.length - first, arguments_.partition_length));
    const u32 row_bytes = columns_ * Access::bytes;
    const u64 address = thread_.space.template address<Access>(0) + first * row_bytes;
    const u32 begin = u32(address) % line_bytes;
    const u32 shared =
        u32(arguments_.staging) + staged_offset<Problem, ColumnBlock, Access>(
                                      Config::threads * int(arguments_.accumulator_rows));
    return {address - begin, shared, begin, begin + rows * row_bytes, row_bytes};
  }

 private:
  static constexpr int vector = Config::vector;
  static constexpr int unroll = Config::unroll;
  using Element = typename Thread<Problem>::Element;

  /// Gives every accumulator the state of the rows above its own.
  template <class Phase>
  SF_DEVICE void start_scans(Running<Problem, Phase>* running, bool is_real) {
    using Scan = typename Phase::Scan;
    using State = StateOf<Scan>;
    State states[vector];
    SF_UNROLL for (auto& state : states) state = thread_.template identity<Scan>();
    if constexpr (Config::combines) {
      Running<Problem, Scan> nothing[vector];
      if (is_real) fold<Scan>(states, nothing);
      if (!is_first_phase<Problem, Phase>) sync_block();
      const auto own = [&](int i) { return scan_place<State>(row_[i], column_[i]); };
      if (row_[0] < rows_)
        unrolled<vector>([&](int i) { store_record(Shared{}, own(i), states[i]); });
      sync_block();
      scan_rows<Scan>();
      sync_block();
      if (is_real)
        unrolled<vector>([&](int i) { states[i] = load_record<State>(Shared{}, own(i)); });
      if (Phase::reduces) sync_block();
    }
    SF_UNROLL for (int i = 0; i < vector; ++i) running[i].carry = states[i];
  }

  /// A column's accumulators lie together, at an odd pitch against bank conflicts.
  template <class State>
  SF_DEVICE u32 scan_place(int row, int column) const {
    return (column * (rows_ | 1) + row) * record_bytes<State>;
  }

  /// An exclusive scan down each column of accumulators in shared memory. A group of lanes takes a
  /// column, and each lane consecutive rows.
  template <class Scan>
  SF_DEVICE void scan_rows() const {
    using State = StateOf<Scan>;
    constexpr int lanes = Config::scan_lanes;
    const auto combine = thread_.template combiner<Scan>();
    const int rank = thread_index() % lanes;
    const int each = (rows_ + lanes - 1) / lanes | (rows_ > 4 * lanes);
    SF_NO_UNROLL for (int first = 0; first + warp_index() * (warp_size / lanes) < columns_;
                      first += Config::threads / lanes) {
      const int column = first + thread_index() / lanes;
      const int end = column < columns_ ? minimum((rank + 1) * each, rows_) : 0;
      State state = thread_.template identity<Scan>();
      SF_NO_UNROLL for (int row = rank * each; row < end; ++row) state =
          combine(state, load_record<State>(Shared{}, scan_place<State>(row, column)));
      const State through = warp_scan(state, combine, ballot(rank == 0));
      // A group past the last column has a tree too, which saves a guard.
      const i64 tree = i64(panel_) * column_trees(columns_, lanes) + column;
      state = shuffle(look_back<Scan, lanes>(thread_, arguments_.look_back, tree, partition_,
                                             shuffle(through, lanes - 1, lanes)),
                      0, lanes);
      const State above = shuffle_up(through, 1);
      if (rank > 0) state = combine(state, above);
      SF_NO_UNROLL for (int row = rank * each; row < end; ++row) {
        const State own = load_record<State>(Shared{}, scan_place<State>(row, column));
        store_record(Shared{}, scan_place<State>(row, column), state);
        state = combine(state, own);
      }
    }
  }

  template <class Phase>
  SF_DEVICE void fold(StateOf<Phase>* states, Running<Problem, Phase>* running) {
    // Accumulator i takes the rows `first + lag(i) + k * spacing`, below `end`.
    const int spacing = Config::ordered ? 1 : rows_;
    const i64 own_length = Config::ordered ? arguments_.accumulator_rows : 1;
    const i64 begin = partition_ * arguments_.partition_length;
    i64 first = begin + row_[0] * own_length;
    const i64 end =
        minimum(Config::ordered ? first + own_length : begin + arguments_.partition_length,
                arguments_.length);
    const i64 whole_end = end - lag(vector - 1);

    SF_NO_UNROLL while (first < whole_end) {
      const int rows = int(minimum<i64>(whole_end - first, max_chunk / unroll * unroll * spacing));
      Chunk<Phase> chunks[vector];
      SF_UNROLL_BY(Config::staged ? 4 : 1)
      for (int offset = 0; offset < rows; offset += unroll * spacing) {
        fold_tile(chunks, running, first, offset, spacing, rows);
      }
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        states[i] =
            thread_.template combine<Phase>(states[i], chunks[i].close(thread_, first + lag(i)));
      }
      first += chunks[0].count * spacing;
    }
    // The end of a flat matrix may cut a vector short.
    if constexpr (Config::flat) {
      SF_UNROLL for (int i = 0; i < vector - 1; ++i) {
        const i64 row = first + lag(i);
        if (row >= end) continue;
        const auto where = [&]<class Access>(Access) { return address<Access>(i, row); };
        states[i] = thread_.template combine<Phase>(
            states[i], thread_.template fold_one<Phase>(segments_[i], row, where));
      }
    }
  }

  /// Loads `unroll` vectors before it uses any. Past the end it repeats the first.
  template <class Phase>
  SF_DEVICE void fold_tile(Chunk<Phase>* chunks, Running<Problem, Phase>* running, i64 first,
                           int offset, int spacing, int rows) {
    Element elements[unroll][vector];
    const auto is_real = [&](int u) { return u == 0 || offset + u * spacing < rows; };
    const auto transfer_row = [&](auto access, int u) {
      transfer_elements(access, first, is_real(u) ? offset + u * spacing : offset, elements[u]);
    };
    Phase::inputs(
        [&](auto access) { SF_UNROLL for (int u = 0; u < unroll; ++u) transfer_row(access, u); });
    SF_UNROLL for (int u = 0; u < unroll; ++u) {
      if (Scans<Phase> && !is_real(u)) break;
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        running[i].scan_one(thread_, segments_[i], elements[u][i]);
        chunks[i].template fold_if<1>(is_real(u), thread_, segments_[i], elements[u] + i,
                                      offset + u * spacing, u == 0 && offset == 0);
      }
      Phase::outputs([&](auto access) { transfer_row(access, u); });
    }
  }

  /// Gives every accumulator the state of its whole column, in the one block that gets true.
  template <class Phase>
  SF_DEVICE bool combine_blocks(StateOf<Phase>* states) {
    constexpr i64 bytes = record_bytes<StateOf<Phase>>;
    const int fan_in = rows_ * tuning::partials_per_accumulator;
    const i64 row_bytes = columns_ * bytes;
    i64 level = nodes_per_partition * arguments_.partitions * panel_;
    int nodes = int(arguments_.partitions);
    int node = partition_;
    SF_NO_UNROLL while (true) {
      combine_rows<Phase>(states);
      if (nodes == 1) return true;
      const u64 partials = arguments_.partials + level * row_bytes;
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        if (row_[i] == 0)
          store_record(Global{}, partials + node * row_bytes + column_[i] * bytes, states[i]);
      }
      node /= fan_in;
      const int end = minimum((node + 1) * fan_in, nodes);
      if (!block_arrives_last(arguments_.counters + (level + node) * sizeof(u32),
                              end - node * fan_in))
        return false;
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        states[i] = fold_partials<Phase>(thread_, partials + column_[i] * bytes, row_bytes, end,
                                         node * rows_ + row_[i], tuning::partials_per_accumulator);
      }
      level += nodes;
      nodes = (nodes + fan_in - 1) / fan_in;
    }
  }

  template <class Phase>
  SF_DEVICE void combine_rows(StateOf<Phase>* states) const {
    using State = StateOf<Phase>;
    // Neighbouring threads' accumulators lie side by side, against bank conflicts.
    const auto place = [&](int row, int column) {
      const u32 index = row * columns_ + column;
      return (index % vector * Config::threads + index / vector) * record_bytes<State>;
    };
    if (!is_first_phase<Problem, Phase>) sync_block();
    SF_UNROLL for (int i = 0; i < vector; ++i)
        store_record(Shared{}, place(row_[i], column_[i]), states[i]);
    sync_block();
    SF_NO_UNROLL for (int distance = 1; distance < rows_; distance *= 2) {
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        if ((row_[i] & (2 * distance - 1)) != 0 || row_[i] + distance >= rows_) continue;
        const auto right = load_record<State>(Shared{}, place(row_[i] + distance, column_[i]));
        states[i] = thread_.template combine<Phase>(states[i], right);
        store_record(Shared{}, place(row_[i], column_[i]), states[i]);
      }
      sync_block();
    }
    SF_UNROLL for (int i = 0; i < vector; ++i) states[i] =
        load_record<State>(Shared{}, place(0, column_[i]));
  }

  template <class Access>
  SF_DEVICE void transfer_elements(Access access, i64 row, u32 below, Element* elements) const {
    constexpr bool is_adjacent =
        Access::segment_step == Step::unit && Access::role != Role::induction;
    constexpr int count = !Config::flat || is_adjacent ? vector : 1;
    if constexpr (stages<Access>) {
      const auto memory = staged(access);
      const u32 own = u32(row - partition_ * arguments_.partition_length) + below;
      transfer<Access>(memory.begin + (own * columns_ + column_[0]) * Access::bytes, elements, 0,
                       memory);
    } else {
      SF_UNROLL for (int i = 0; i < vector; i += count) {
        thread_.template transfer_across<Access, count>(address<Access>(i, row + lag(i), below),
                                                        elements + i);
      }
    }
  }

  template <class Access>
  SF_DEVICE void transfer_segments(Access) {
    constexpr int count = Config::flat ? 1 : vector;
    SF_UNROLL for (int i = 0; i < vector; i += count) {
      if (Access::role == Role::output && row_[i] != 0) break;
      thread_.template transfer_across<Access, count>(
          thread_.space.template address<Access>(segment_index(i)), segments_ + i);
    }
  }

  template <class Access>
  SF_DEVICE u64 address(int i, i64 row, u32 below = 0) const {
    const auto& space = thread_.space;
    const u64 column = space.template address<Access>(segment_index(i));
    if constexpr (Problem::element_rank > 1 || Access::role == Role::induction) {
      return column + element_offset<Access>(space, row + below);
    }
    return computed_once(column + element_offset<Access>(space, row)) +
           element_offset<Access>(space, below);
  }
  SF_DEVICE i64 segment_index(int i) const { return i64(panel_) * columns_ + column_[i]; }
  SF_DEVICE int lag(int i) const { return row_[i] - row_[0]; }

  Thread<Problem>& thread_;
  const int block_;
  const ColumnArguments<i64> arguments_ =
      arguments_of<ColumnArguments, Problem>(thread_.space.words);
  const int columns_ = int(arguments_.panel_columns);
  const int rows_ = Config::combines ? int(arguments_.block_rows) : 1;
  const int partition_ = Config::combines ? u32(block_) / u32(arguments_.panels) : 0;
  const int panel_ = block_ - partition_ * int(arguments_.panels);
  int row_[vector];
  int column_[vector];
  typename Thread<Problem>::Segment segments_[vector] = {};
};

template <class Problem, class Config>
SF_DEVICE void columns(const u64* words) {
  Thread<Problem> thread{{words}};
  const int block = take_ticket<ColumnArguments, Problem>(words);
  if (Scans<PhaseOf<Problem, 0>> && block < 0) return;
  ColumnBlock<Problem, Config>(thread, block).run();
}

}  // namespace sf
