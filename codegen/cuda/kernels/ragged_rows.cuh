// Ragged rows: lanes run across the columns, and each thread walks one part of the path by itself.
// States never pass through shared memory, so they may have any size. A second launch merges the
// carries.
//
// Config: a thread loads `count` rows together, and `vector` adjacent columns of each.
#pragma once

#include "codegen/cuda/kernels/carries.cuh"

namespace sf {

template <class Problem, class Config>
class RaggedThread {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  using Tree = Carries<Problem, Config, true>;

  SF_DEVICE RaggedThread(Path<Problem, Config>& path, i64 number, i64 column, Cut from, Cut to)
      : path_(path),
        thread_(path.thread),
        number_(number),
        column_(column),
        part_(from, to, from.position) {}

  SF_DEVICE void run() {
    start_segment();
    // One step past the last row, where the remaining segments end.
    SF_NO_UNROLL for (int first = 0; first <= part_.end; first += count) {
      Element rows[count][vector];
      ItemOf<Phase> items[count][vector];
      if (first < part_.end) {
        load(first, rows);
        // Mapped together where possible, so that their gathers wait together.
        if constexpr (!Phase::uses_segment) unrolled<count>([&](int i) { map(rows[i], items[i]); });
      }
      if (chunks_[0].count + count > max_chunk) close_chunks(first);
      unrolled<count>([&](int i) {
        const int row = first + i;
        while (minimum(row, part_.end) >= next_end_) end_segment(minimum(row, part_.end));
        if (row >= part_.end) return;
        if constexpr (Phase::uses_segment) {
          if (!is_entered_) enter_segment(row);
          map(rows[i], items[i]);
        }
        Phase::outputs([&](auto access) { move_row<decltype(access)>(row, rows[i]); });
        const int offset = chunks_[0].count;
        unrolled<vector>([&](int j) { chunks_[j].add(thread_, items[i][j], offset, offset == 0); });
      });
    }

    if (!has_carries()) return;
    close_chunks(part_.end);
    Tree(path_, column_).put_tail(number_, states_, part_.ends > 0 ? part_.first_segment : -1);
  }

 private:
  static constexpr int count = Config::count;
  static constexpr int vector = Config::vector;
  using Element = typename Thread<Problem>::Element;

  SF_DEVICE bool has_carries() const { return Phase::reduces && path_.arguments.parts > 1; }

  template <class Access>
  SF_DEVICE void move_row(int row, Element* elements) const {
    const auto& space = thread_.space;
    const u64 address =
        element_address<Access>(space, part_.origin, column_) + element_offset<Access>(space, row);
    transfer_records<Access, vector, Access::segment_step>(
        Cached{}, address, space.template segment_stride<Access>(), elements);
  }

  /// Rows past the end are copies of the last.
  SF_DEVICE void load(int first, Element (&rows)[count][vector]) const {
    Phase::inputs([&]<class Access>(Access) {
      unrolled<count>([&](int i) { move_row<Access>(minimum(first + i, part_.end - 1), rows[i]); });
    });
  }

  SF_DEVICE void map(Element* elements, ItemOf<Phase>* items) {
    unrolled<vector>(
        [&](int j) { items[j] = thread_.template map<Phase>(segments_[j], elements[j]); });
  }

  SF_DEVICE void start_segment() {
    next_end_ = part_.end_of(path_, next_);
    is_entered_ = false;
    unrolled<vector>([&](int j) { states_[j] = thread_.template identity<Phase>(); });
  }

  SF_DEVICE void enter_segment(int row) {
    unrolled<vector>([&](int j) {
      segments_[j] =
          path_.enter_around(part_.first_segment + next_, column_ + j, part_.origin + row,
                             part_.origin + minimum(next_end_, part_.end));
    });
    is_entered_ = true;
  }

  /// They hold the rows just before `row`.
  SF_DEVICE void close_chunks(int row) {
    if (chunks_[0].count == 0) return;
    const i64 index =
        part_.origin + row - chunks_[0].count - path_.offset(part_.first_segment + next_);
    unrolled<vector>([&](int j) {
      states_[j] = thread_.template combine<Phase>(states_[j], chunks_[j].close(thread_, index));
      chunks_[j].count = 0;
    });
  }

  SF_DEVICE void end_segment(int row) {
    close_chunks(row);
    if (next_ == 0 && has_carries()) {
      Tree(path_, column_).put_head(number_, states_);
    } else {
      path_.template finish<vector>(part_.first_segment + next_, column_, states_);
    }
    ++next_;
    start_segment();
  }

  Path<Problem, Config>& path_;
  Thread<Problem>& thread_;
  const i64 number_;
  const i64 column_;
  const Part part_;
  /// The first segment that has not ended, and where it does.
  int next_ = 0;
  int next_end_ = 0;
  bool is_entered_ = false;
  typename Thread<Problem>::Segment segments_[vector] = {};
  State states_[vector];
  Chunk<Phase> chunks_[vector];
};

/// Leaves the cuts before `count` parts in shared memory. The fewer, the more lanes search for
/// each.
template <class Problem, class Config>
SF_DEVICE void share_cuts(const Path<Problem, Config>& path, i64 first_part, int count) {
  const int bits = clamp(highest_set_bit(Config::threads / count), 1, highest_set_bit(warp_size));
  SF_NO_UNROLL for (int first = warp_index() * warp_size >> bits; first < count;
                    first += Config::threads >> bits) {
    const int own = first + (lane_index() >> bits);
    const Cut cut = path.cut(first_part + minimum(own, count - 1), bits);
    if (own < count && lane_index() % (1 << bits) == 0) store_shared(own * sizeof(Cut), cut);
  }
  sync_block();
}

template <class Problem, class Config>
SF_DEVICE void ragged_rows(const u64* words) {
  Path<Problem, Config> path(words);
  const auto& arguments = path.arguments;
  const u64 thread = u64(block_index()) * Config::threads + thread_index();
  const u64 lanes = u64(arguments.columns) / Config::vector;
  if constexpr (PhaseOf<Problem, 0>::reduces) {
    if (arguments.merges) {
      const i64 group = thread / warp_size / lanes;
      const i64 column = (thread / warp_size - group * lanes) * Config::vector;
      if (group * warp_size < arguments.parts)
        Carries<Problem, Config, true>(path, column).merge(group);
      return;
    }
  }
  const i64 part = thread / lanes;
  const i64 first_part = (thread - thread_index()) / lanes;
  share_cuts(path, first_part,
             int((thread - thread_index() + Config::threads - 1) / lanes - first_part) + 2);
  if (part >= arguments.parts) return;
  const u32 own = u32(part - first_part) * sizeof(Cut);
  RaggedThread(path, part, (thread - part * lanes) * Config::vector, load_shared<Cut>(own),
               load_shared<Cut>(own + sizeof(Cut)))
      .run();
}

}  // namespace sf
