// Columns: lanes run along the segments, which are the columns of a matrix, and step down its rows.
//
// A block is a grid of *slots*, `tile_rows` by `tile_columns`, and a thread owns `vector` adjacent
// ones. Each slot folds some rows of one column. The slots of a column then meet in shared memory,
// and the blocks of a tile through partial results, in a tree whose nodes go to the last to arrive.
//
// Config:
//   vector, unroll
//   ordered  a slot takes consecutive rows, instead of every `tile_rows`-th
//   flat     the tile is the whole width, and a vector may go on into the next row: every access
//            with adjacent columns also has adjacent rows
//   meets    a column has several slots or blocks; several blocks need a single phase
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/collective.cuh"

namespace sf {

template <class Problem, class Config>
class ColumnBlock {
 public:
  SF_DEVICE explicit ColumnBlock(Thread<Problem>& thread)
      : thread_(thread), arguments_(thread.template arguments<ColumnArguments<i64>>()) {
    columns_ = int(arguments_.tile_columns);
    rows_ = Config::meets ? int(arguments_.tile_rows) : 1;
    part_ = Config::meets ? u32(block_index()) / u32(arguments_.tiles) : 0;
    tile_ = block_index() - part_ * int(arguments_.tiles);
    SF_UNROLL for (int i = 0; i < vector; ++i) {
      const u32 slot = thread_index() * vector + i;
      row_[i] = Config::flat || i == 0 ? slot / columns_ : row_[0];
      column_[i] = slot - row_[i] * columns_;
    }
    is_real_ = row_[0] < rows_ && segment_index(0) < arguments_.segments;
  }

  SF_DEVICE void run() {
    if (is_real_) {
      Problem::segment_inputs([&](auto access) { transfer_segments<decltype(access)>(); });
      SF_UNROLL for (Segment& segment : segments_)
          Problem::template enter<1>(thread_.context, segment);
    }
    for_each_phase<Problem>([&](auto phase) {
      using Phase = decltype(phase);
      StateOf<Phase> states[vector];
      SF_UNROLL for (auto& state : states) state = thread_.template identity<Phase>();
      if (is_real_) fold<Phase>(states);
      if constexpr (Config::meets && Phase::reduces) {
        if (!meet<Phase>(states)) return;
      }
      if (!is_real_ || (is_last_phase<Problem, Phase> && row_[0] != 0)) return;
      SF_UNROLL for (int i = 0; i < vector; ++i)
          thread_.template finish<Phase>(segments_[i], states[i]);
      if (row_[0] == 0) Phase::results([&](auto access) { transfer_segments<decltype(access)>(); });
    });
  }

 private:
  static constexpr int vector = Config::vector;
  static constexpr int unroll = Config::unroll;
  using Segment = typename Thread<Problem>::Segment;
  using Element = typename Thread<Problem>::Element;

  template <class Phase>
  SF_DEVICE void fold(StateOf<Phase>* states) {
    // Slot i takes the rows `first + lag(i) + k * spacing`, below `end`.
    const int spacing = Config::ordered ? 1 : rows_;
    const i64 slot_length = Config::ordered ? arguments_.part_length / rows_ : 1;
    const i64 begin = part_ * arguments_.part_length;
    i64 first = begin + row_[0] * slot_length;
    const i64 end = minimum(Config::ordered ? first + slot_length : begin + arguments_.part_length,
                            arguments_.length);
    const i64 whole_end = end - lag(vector - 1);

    SF_NO_UNROLL while (first < whole_end) {
      const int span = int(minimum<i64>(whole_end - first, max_chunk / unroll * unroll * spacing));
      Chunk<Phase> chunks[vector];
      SF_NO_UNROLL for (int offset = 0; offset < span; offset += unroll * spacing) {
        fold_batch<Phase>(chunks, first, offset, spacing, span);
      }
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        states[i] =
            thread_.template combine<Phase>(states[i], chunks[i].close(thread_, first + lag(i)));
      }
      first += chunks[0].count * spacing;
    }
    if constexpr (Config::flat) {
      SF_UNROLL for (int i = 0; i < vector - 1; ++i) {
        if (first + lag(i) < end) fold_one<Phase>(states[i], i, first + lag(i));
      }
    }
  }

  /// Loads `unroll` vectors before it uses any. Past the end it repeats the first, and drops the
  /// items.
  template <class Phase>
  SF_DEVICE void fold_batch(Chunk<Phase>* chunks, i64 first, int offset, int spacing, int span) {
    Element elements[unroll][vector];
    const auto exists = [&](int u) { return u == 0 || offset + u * spacing < span; };
    const auto transfer = [&]<class Access>(Access, int u) {
      transfer_elements<Access>(first, exists(u) ? offset + u * spacing : offset, elements[u]);
    };
    Phase::inputs(
        [&](auto access) { SF_UNROLL for (int u = 0; u < unroll; ++u) transfer(access, u); });
    SF_UNROLL for (int u = 0; u < unroll; ++u) {
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        const auto item = thread_.template map<Phase>(segments_[i], elements[u][i]);
        Chunk<Phase> longer = chunks[i];
        longer.add(thread_, item, offset + u * spacing, u == 0 && offset == 0);
        chunks[i].extend_if(exists(u), longer);
      }
      Phase::outputs([&](auto access) { transfer(access, u); });
    }
  }

  /// For the vector that the end of a flat matrix cuts short.
  template <class Phase>
  SF_DEVICE void fold_one(StateOf<Phase>& state, int slot, i64 row) {
    Element element;
    Phase::inputs([&](auto access) {
      load_one<decltype(access)>(address<decltype(access)>(slot, row), element);
    });
    const auto item = thread_.template map<Phase>(segments_[slot], element);
    state = thread_.template combine<Phase>(state, thread_.template lift<Phase>(item, row));
    Phase::outputs([&](auto access) {
      store_one<decltype(access)>(address<decltype(access)>(slot, row), element);
    });
  }

  /// Gives every slot the state of its whole column, in the one block that gets true.
  template <class Phase>
  SF_DEVICE bool meet(StateOf<Phase>* states) {
    constexpr i64 bytes = record_bytes<StateOf<Phase>>;
    constexpr int partials_per_slot = 4;
    const int fan_in = rows_ * partials_per_slot;
    const i64 row_bytes = columns_ * bytes;
    i64 level = 2 * arguments_.parts * tile_;
    int nodes = int(arguments_.parts);
    int node = part_;
    SF_NO_UNROLL while (true) {
      meet_in_block<Phase>(states);
      if (nodes == 1) return true;
      const u64 partials = arguments_.partials + level * row_bytes;
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        if (row_[i] == 0)
          store_record(Global{}, partials + node * row_bytes + column_[i] * bytes, states[i]);
      }
      node /= fan_in;
      const int end = minimum((node + 1) * fan_in, nodes);
      if (!arrives_last(arguments_.counters + (level + node) * sizeof(u32), end - node * fan_in))
        return false;
      SF_UNROLL for (int i = 0; i < vector; ++i) {
        const int begin = node * fan_in + row_[i] * partials_per_slot;
        states[i] = fold_partials<Phase>(thread_, partials + column_[i] * bytes, row_bytes, begin,
                                         minimum(begin + partials_per_slot, end));
      }
      level += nodes;
      nodes = (nodes + fan_in - 1) / fan_in;
    }
  }

  template <class Phase>
  SF_DEVICE void meet_in_block(StateOf<Phase>* states) const {
    using State = StateOf<Phase>;
    // Neighbouring threads' slots lie side by side, against bank conflicts.
    const auto place = [&](int row, int column) {
      const u32 slot = row * columns_ + column;
      return (slot % vector * Config::threads + slot / vector) * record_bytes<State>;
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
  SF_DEVICE void transfer_elements(i64 row, u32 below, Element* elements) const {
    if constexpr (!Config::flat ||
                  (Access::segment_step == Step::unit && Access::role != Role::induction)) {
      transfer<Access, vector>(address<Access>(0, row, below), elements);
    } else {
      SF_UNROLL for (int i = 0; i < vector; ++i)
          transfer<Access, 1>(address<Access>(i, row + lag(i), below), elements + i);
    }
  }

  template <class Access>
  SF_DEVICE void transfer_segments() {
    constexpr int count = Config::flat ? 1 : vector;
    SF_UNROLL for (int i = 0; i < vector; i += count) {
      if (Access::role == Role::output && row_[i] != 0) break;
      transfer<Access, count>(thread_.space.template address<Access>(segment_index(i)),
                              segments_ + i);
    }
  }

  template <class Access, int count, class Record>
  SF_DEVICE void transfer(u64 address, Record* records) const {
    transfer_records<Access, count, Access::segment_step>(
        Cached{}, address, thread_.space.template segment_stride<Access>(), records);
  }

  template <class Access>
  SF_DEVICE u64 address(int slot, i64 row, u32 below = 0) const {
    const auto& space = thread_.space;
    const u64 column = space.template address<Access>(segment_index(slot));
    if constexpr (Problem::element_rank > 1 || Access::role == Role::induction) {
      return column + element_offset<Access>(space, row + below);
    }
    return computed_once(column + element_offset<Access>(space, row)) +
           element_offset<Access>(space, below);
  }
  SF_DEVICE i64 segment_index(int slot) const { return i64(tile_) * columns_ + column_[slot]; }
  SF_DEVICE int lag(int slot) const { return row_[slot] - row_[0]; }

  Thread<Problem>& thread_;
  ColumnArguments<i64> arguments_;
  int columns_;
  int rows_;
  int part_;
  int tile_;
  int row_[vector];
  int column_[vector];
  bool is_real_;
  Segment segments_[vector] = {};
};

template <class Problem, class Config>
SF_DEVICE void columns(const u64* words) {
  Thread<Problem> thread(words);
  ColumnBlock<Problem, Config>(thread).run();
}

}  // namespace sf
