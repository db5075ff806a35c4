// Lanes run across the columns, and each thread takes one partition of the merge path by itself.
// States never pass through shared memory, so they may have any size.
#pragma once

#include "codegen/cuda/ragged/partition.cuh"

namespace sf {

template <class Problem, class Config>
class RaggedThread {
 public:
  SF_DEVICE explicit RaggedThread(const Partition<Problem, Config>& partition)
      : partition_(partition) {}

  SF_DEVICE void run() {
    const int end = partition_.end;
    start_segment();
    if constexpr (Scans<Phase>) start_scans();
    // One tile past the last row, where the remaining segments end.
    SF_NO_UNROLL for (int first = 0; first <= end; first += count) {
      Element rows[count][vector];
      ItemOf<Phase> items[count][vector];
      if (first < end) {
        load_rows<Phase>(first, rows);
        // Mapped together where possible, so that their gathers wait together.
        if constexpr (!maps_in_turn) unrolled<count>([&](int i) { map(rows[i], items[i]); });
      }
      if (chunks_[0].count + count > max_chunk) close_chunks(first);
      unrolled<count>([&](int i) {
        const int row = first + i;
        while (minimum(row, end) >= next_end_) end_segment(minimum(row, end));
        if (row >= end) return;
        if constexpr (maps_in_turn) {
          if (uses_segment<Phase> && !is_entered_) enter_segment(row);
          unrolled<vector>([&](int j) { running_[j].scan_one(thread_, segments_[j], rows[i][j]); });
          map(rows[i], items[i]);
        }
        Phase::outputs([&](auto access) { transfer_row(access, row, rows[i]); });
        const int offset = chunks_[0].count;
        unrolled<vector>([&](int j) { chunks_[j].add(thread_, items[i][j], offset, offset == 0); });
      });
    }

    if (!partition_.has_carries()) return;
    close_chunks(end);
    partition_.put_carry(states_);
  }

 private:
  static constexpr int count = Config::count;
  static constexpr int vector = Config::vector;
  using Phase = PhaseOf<Problem, 0>;
  using Element = typename Thread<Problem>::Element;
  static constexpr bool maps_in_turn = uses_segment<Phase> || Scans<Phase>;

  SF_DEVICE void start_scans() {
    using Scan = typename Phase::Scan;
    const int end = partition_.end;
    const bool is_last = partition_.number + 1 == partition_.path.arguments.partitions;
    const int begin = is_last ? end : partition_.open_begin();
    if (begin < end)
      unrolled<vector>(
          [&](int j) { segments_[j] = partition_.enter(partition_.ends, j, begin, end); });
    SF_NO_UNROLL for (int first = begin; first < end; first += count) {
      Element rows[count][vector];
      load_rows<Scan>(first, rows);
      unrolled<count>([&](int i) {
        if (first + i >= end) return;
        unrolled<vector>([&](int j) { running_[j].scan_one(thread_, segments_[j], rows[i][j]); });
      });
    }
    unrolled<vector>([&](int j) {
      running_[j].carry = partition_.template before<Scan, 1>(j, running_[j].carry);
    });
  }

  /// Rows past the end are copies of the last.
  template <class Reader>
  SF_DEVICE void load_rows(int first, Element (&rows)[count][vector]) const {
    Reader::inputs([&](auto access) {
      unrolled<count>(
          [&](int i) { transfer_row(access, minimum(first + i, partition_.end - 1), rows[i]); });
    });
  }

  template <class Access>
  SF_DEVICE void transfer_row(Access, int row, Element* elements) const {
    const u64 start = element_address<Access>(thread_.space, partition_.origin, partition_.column);
    thread_.template transfer_across<Access, vector>(
        start + element_offset<Access>(thread_.space, row), elements);
  }

  SF_DEVICE void map(Element* elements, ItemOf<Phase>* items) {
    unrolled<vector>([&](int j) { items[j] = thread_.map(segments_[j], elements[j]); });
  }

  SF_DEVICE void start_segment() {
    next_end_ = partition_.end_of(next_);
    is_entered_ = false;
    unrolled<vector>([&](int j) {
      states_[j] = thread_.identity();
      running_[j].restart(thread_);
    });
  }

  SF_DEVICE void enter_segment(int row) {
    const int end = minimum(next_end_, partition_.end);
    unrolled<vector>([&](int j) { segments_[j] = partition_.enter(next_, j, row, end); });
    is_entered_ = true;
  }

  /// They hold the rows just before `row`.
  SF_DEVICE void close_chunks(int row) {
    if (chunks_[0].count == 0) return;
    const i64 index = partition_.index_in(next_, row - chunks_[0].count);
    unrolled<vector>([&](int j) {
      states_[j] = thread_.combine(states_[j], chunks_[j].close(thread_, index));
      chunks_[j].count = 0;
    });
  }

  SF_DEVICE void end_segment(int row) {
    close_chunks(row);
    partition_.end_segment(next_++, states_);
    start_segment();
  }

  const Partition<Problem, Config> partition_;
  Thread<Problem>& thread_ = partition_.path.thread;
  /// The first segment that has not ended, and where it does.
  int next_ = 0;
  int next_end_ = 0;
  bool is_entered_ = false;
  typename Thread<Problem>::Segment segments_[vector] = {};
  StateOf<Phase> states_[vector];
  Chunk<Phase> chunks_[vector];
  Running<Problem, Phase> running_[vector];
};

/// Leaves the starts of `count` partitions in shared memory. The fewer, the more lanes search for
/// each.
template <class Problem, class Config>
SF_DEVICE void search_together(const MergePath<Problem, Config>& path, i64 number, int count) {
  const int bits = clamp(highest_set_bit(Config::threads / count), 1, highest_set_bit(warp_size));
  SF_NO_UNROLL for (int first = warp_index() * warp_size >> bits; first < count;
                    first += Config::threads >> bits) {
    const int own = first + (lane_index() >> bits);
    const Coordinate start = path.search(number + minimum(own, count - 1), bits);
    if (own < count && lane_index() % (1 << bits) == 0) store_shared(own * sizeof(start), start);
  }
  sync_block();
}

template <class Problem, class Config>
SF_DEVICE void ragged_rows(const u64* words) {
  MergePath<Problem, Config> path(words);
  const auto& arguments = path.arguments;
  const int block = take_ticket<RaggedArguments, Problem>(words);
  if (Scans<PhaseOf<Problem, 0>> && block < 0) return;
  const u64 block_start = u64(block) * Config::threads;
  const u64 thread = block_start + thread_index();
  const u64 row_threads = u64(arguments.columns) / Config::vector;
  if constexpr (PhaseOf<Problem, 0>::reduces) {
    if (arguments.merges) {
      const i64 parent = thread / warp_size / row_threads;
      const i64 column = (thread / warp_size - parent * row_threads) * Config::vector;
      if (parent * warp_size < arguments.partitions) CarryTree(path, column).merge(parent);
      return;
    }
  }
  const i64 number = thread / row_threads;
  const i64 first = block_start / row_threads;
  search_together(path, first, int((block_start + Config::threads - 1) / row_threads - first) + 2);
  if (number >= arguments.partitions) return;
  const u32 own = u32(number - first) * sizeof(Coordinate);
  RaggedThread(Partition(path, u32(number), (thread - number * row_threads) * Config::vector,
                         load_shared<Coordinate>(own),
                         load_shared<Coordinate>(own + sizeof(Coordinate))))
      .run();
}

}  // namespace sf
