// sort: tasks share the rows, and each row takes the way that suits its length.
//
//   up to 32 keys   One network, from memory to memory.
//   up to a piece   A quicksort or a selection, in the cache.
//   longer          A sample sort. Splitters give the row a bucket for each of its pieces. A task
//                   partitions one piece, and in the next pass sorts one bucket of all pieces.
//
// A sort has one right answer, so the order in which tasks list their long rows does not matter.
#pragma once

#include "codegen/cpu/sort/quicksort.hpp"

namespace sf {

template <class Config>
class SortTask : Quicksort<Config> {
  using Base = Quicksort<Config>;
  using Base::rows, Base::is, Base::window, Base::has_special, Base::is_float, Base::K, Base::N;
  using typename Base::Bits, typename Base::Bounds, typename Base::I;
  using typename Base::Run, typename Base::U, typename Base::V;

 public:
  SF_INLINE SortTask(const SortTasks<i64>& given, void* workspace)
      : Base(given.rows),
        given_(given),
        run_{static_cast<U*>(workspace), 2 * (given.capacity + spare_items)},
        spare_(run_ + (given.capacity + spare_items)) {}

  SF_INLINE void run(i64 task) {
    const auto pass = SortPass(given_.pass);
    if (pass == SortPass::clear) return void(counts() = {});
    if (pass == SortPass::rows) return sort_rows(task);
    if (task >= lesser(counts().pieces, given_.most_pieces) || piece(task).count == 0) return;
    const Piece& own = piece(task);
    window = this->window_of(own.row);
    if (pass == SortPass::pieces) return partition_piece(task);
    if (pass == SortPass::buckets) return sort_bucket(task);
    if (task != own.first) return;
    for (i64 other = task; other < task + own.count; ++other)
      has_special |= piece(other).has_special;
    finish(own.row);
  }

 private:
  struct Counts {
    i64 pieces = 0;
    i64 items = 0;
  };

  /// It also stands for the bucket of the same number. Where each bucket starts in it follows.
  struct Piece {
    SortRow row;
    /// The row's pieces, and how many of them have a bucket.
    i64 first, count, buckets;
    Run items;
    /// The greatest ordinal that its bucket takes.
    U splitter;
    bool has_special;
  };
  static_assert(sizeof(Piece) <= piece_header_bytes);

  SF_INLINE Counts& counts() const { return *reinterpret_cast<Counts*>(given_.pieces); }
  SF_INLINE Piece& piece(i64 number) const {
    return *reinterpret_cast<Piece*>(given_.pieces + piece_header_bytes +
                                     number * given_.piece_bytes);
  }
  SF_INLINE i64* starts(i64 number) const {
    return reinterpret_cast<i64*>(u64(&piece(number)) + piece_header_bytes);
  }

  SF_INLINE void sort_rows(i64 task) {
    const bool is_ragged = rows.offsets != 0;
    const i64 tile = task % given_.tiles_per_copy;
    const i64 first_copy = task / given_.tiles_per_copy * given_.copies_per_task;
    const i64 first = is_ragged ? segment_at(tile * given_.tile_size) : 0;
    const i64 last = is_ragged ? segment_at((tile + 1) * given_.tile_size) : 1;
    const i64 stop = is_ragged ? this->begin_of(last) : rows.length;
    const Base own = *this;
    SortRow batch[batch_rows];
    int count = 0;
    for (i64 copy = first_copy; copy < lesser(first_copy + given_.copies_per_task, rows.copies);
         ++copy) {
      // Unchecked offsets are made to rise.
      i64 begin = is_ragged ? own.begin_of(first) : 0;
      for (i64 segment = first; segment < last; ++segment) {
        const i64 end = is_ragged ? lesser(own.begin_of(segment + 1), stop) : stop;
        batch[count] = own.row(copy, segment, begin, end);
        begin = end < begin ? begin : end;
        if (++count < batch_rows) continue;
        sort_batch(batch, count);
        count = 0;
      }
    }
    sort_batch(batch, count);
  }

  /// Rows of each kind are listed first, so that no branch depends on the length of a short one.
  SF_OUTLINED void sort_batch(const SortRow* batch, int count) {
    u8 lists[3][batch_rows];
    int shortest = 0;
    int shorter = 0;
    int others = 0;
    for (int i = 0; i < count; ++i) {
      lists[0][shortest] = lists[1][shorter] = lists[2][others] = i;
      shortest += batch[i].length <= few * N;
      others += batch[i].length > 2 * few * N;
      shorter = i + 1 - shortest - others;
    }
    sort_in_registers<few>(batch, lists[0], shortest);
    sort_in_registers<2 * few>(batch, lists[1], shorter);
    for (int i = 0; i < others; ++i) sort_row(batch[lists[2][i]]);
  }

  /// The first segment that begins at or after a point of the path over keys and segments.
  SF_INLINE i64 segment_at(i64 point) const {
    i64 segment = 0;
    for (i64 width = rows.segments; width > 0; width /= 2) {
      const i64 middle = segment + width / 2;
      if (this->begin_of(middle) + middle * segment_weight < point) segment += width - width / 2;
    }
    return segment;
  }

  static constexpr int few = N < 16 ? 2 : 1;

  static constexpr int batch_rows = 128;

  template <int R>
  SF_INLINE void sort_in_registers(const SortRow* batch, const u8* list, int count) {
    constexpr int ways = ceil_divide(tuning::network_registers, R);
    const Base own = *this;
    const auto lanes_of = [](int length, int r) SF_LAMBDA {
      return R == 1 ? length : int(clamp_offset(length - r * N, 0, N));
    };
    const i64 most = is(SortWindow::top) ? rows.width : R * N;
    u8 special[batch_rows + ways];
    int specials = 0;
    for (int next = 0; next < count; next += ways) {
      I items[ways * R];
      int numbers[ways];
      SF_UNROLL for (int way = 0; way < ways; ++way) {
        const SortRow& row = batch[numbers[way] = list[lesser(next + way, count - 1)]];
        prefetch(row.address + tuning::prefetch_bytes);
        V sizes{};
        SF_UNROLL for (int r = 0; r < R; ++r) items[way * R + r] =
            own.load(row.address, r * N, lanes_of(row.length, r), sizes);
        special[specials] = numbers[way];
        specials += Base::any_special(sizes);
      }
      Network<I, R, ways>::sort(items);
      SF_UNROLL for (int way = 0; way < ways; ++way) {
        const SortRow& row = batch[numbers[way]];
        if (K == 1 && own.is(SortWindow::quantile)) {
          store_quantile<R>(own, row, items + way * R);
          continue;
        }
        SF_UNROLL for (int r = 0; r < R; ++r) own.store(row.target + r * N, items[way * R + r],
                                                        lanes_of(lesser(most, row.length), r));
      }
    }
    has_special = true;
    for (int i = 0; i < specials; ++i) {
      window = this->window_of(batch[special[i]]);
      finish(batch[special[i]]);
    }
  }

  template <int R>
  static SF_INLINE void store_quantile(const Base& own, const SortRow& row, const I* sorted) {
    U keys[R * N];
    SF_UNROLL for (int r = 0; r < R; ++r) write(u64(keys + r * N), own.key_of(sorted[r].word[0]));
    const i64 last = row.length - (row.length > 0);
    const i64 lower = own.lower_place(last + 1);
    Bits* const results = reinterpret_cast<Bits*>(own.rows.values) + row.target;
    results[0] = keys[lower];
    results[1] = keys[lesser(lower + 1, last)];
    if constexpr (is_float) results[2] = 0;
  }

  SF_OUTLINED void sort_row(SortRow row) {
    window = this->window_of(row);
    if (row.length > given_.piece_length) return list_pieces(row);
    has_special = false;
    i64 count = row.length;
    if (this->is_sifted(count)) {
      count = this->load_least(run_, spare_, row.address, 0, count);
    } else {
      this->load_all(run_, row.address, 0, count);
    }
    this->sort(run_, spare_, count, 0);
    finish(row);
  }

  SF_INLINE void finish(const SortRow& row) const {
    if (is(SortWindow::quantile)) {
      Bits* const results = reinterpret_cast<Bits*>(rows.values) + row.target;
      if (window.end - window.first == 1) results[1] = results[0];
      if constexpr (is_float) results[2] = has_special && this->has_nan(row) ? Base::ones : 0;
    } else if constexpr (is_float) {
      if (has_special && rows.values != 0) this->restore(row);
    }
  }

  SF_OUTLINED void list_pieces(const SortRow& row) {
    const i64 count = ceil_divide(row.length, given_.piece_length);
    const i64 each = ceil_divide(row.length, count) + N;
    const i64 first = __atomic_fetch_add(&counts().pieces, count, __ATOMIC_RELAXED);
    const i64 place = __atomic_fetch_add(&counts().items, count * each, __ATOMIC_RELAXED);
    // Only unchecked offsets that decrease can ask for too much.
    const bool fits =
        first + count <= given_.most_pieces && place + count * each <= given_.most_items;
    const Run items{reinterpret_cast<U*>(given_.items) + place, given_.most_items + spare_items};
    const i64 buckets = !fits ? 0
                        : this->is_sifted(row.length / count - count)
                            ? 1
                            : choose_splitters(row, first, count);
    for (i64 number = first; number < lesser(first + count, given_.most_pieces); ++number) {
      const U splitter = number - first + 1 < buckets ? piece(number).splitter : U(-1);
      piece(number) = {row,     first, fits ? count : 0, buckets, items + (number - first) * each,
                       splitter};
    }
  }

  /// They are spread over the window, with a bucket for what lies on either side. Returns how many
  /// buckets that makes.
  SF_INLINE i64 choose_splitters(const SortRow& row, i64 first, i64 pieces) {
    const i64 count =
        lesser(pieces * tuning::samples_per_bucket, given_.capacity / 2 - spare_items);
    const i64 step = row.length / count;
    V unused{};
    for (i64 i = 0; i < count; ++i) {
      // A test puts outliers at these positions.
      const i64 position = i * step + (u64(i) * 0x9e3779b97f4a7c15 >> 32) % step;
      run_.store(i, this->load(row.address, position, 1, unused));
    }
    const Run sample = spare_ + (count + spare_items);
    this->sort_into(sample, 0, count, run_, spare_, count);
    const i64 margin = count / 32 + tuning::samples_per_bucket / 2;
    const i64 low = clamp_offset(window.first / step - margin, 0, count - 1);
    const i64 high = clamp_offset(window.end / step + margin, 0, count - 1);
    const i64 inner = (high - low) * pieces / count + 1;
    const bool is_narrow = inner + 2 <= pieces;
    const i64 buckets = is_narrow ? inner + 2 : pieces;
    for (i64 bucket = 0; bucket + 1 < buckets; ++bucket) {
      piece(first + bucket).splitter =
          sample
              .at[is_narrow ? low + bucket * (high - low) / inner : (bucket + 1) * count / pieces];
    }
    return buckets;
  }

  SF_INLINE void partition_piece(i64 number) {
    Piece& own = piece(number);
    const i64 each = ceil_divide(own.row.length, own.count);
    const i64 begin = (number - own.first) * each;
    i64 count = lesser(each, own.row.length - begin);
    if (own.buckets == 1) {
      count = this->load_least(run_, spare_, own.row.address, begin, count);
    } else {
      this->load_all(run_, own.row.address, begin, count);
    }
    own.has_special = has_special;
    starts(number)[0] = 0;
    split(number, run_, spare_, count, 0, own.buckets);
  }

  SF_OUTLINED void split(i64 number, Run run, Run spare, i64 count, i64 bucket, i64 end) const {
    if (end - bucket == 1) {
      (piece(number).items + starts(number)[bucket]).copy(run, count);
      starts(number)[end] = starts(number)[bucket] + count;
      return;
    }
    const i64 middle = (bucket + end) / 2;
    const i64 lower =
        Base::partition(run, spare, count, piece(piece(number).first + middle - 1).splitter);
    split(number, run, spare + (count - lower), lower, bucket, middle);
    split(number, spare, run, count - lower, middle, end);
  }

  /// Nearly always in one step. Otherwise it takes as much of the front as fits, in turn.
  SF_INLINE void sort_bucket(i64 number) {
    const Piece& own = piece(number);
    const i64 bucket = number - own.first;
    if (bucket >= own.buckets) return;
    i64 place = 0;
    i64 end = 0;
    for (i64 other = own.first; other < own.first + own.count; ++other) {
      place += starts(other)[bucket];
      end += starts(other)[bucket + 1];
    }
    for (U low = bucket == 0 ? 0 : piece(number - 1).splitter + 1;
         this->is_wanted(place, end - place);) {
      Bounds bounds{low, own.splitter};
      i64 count = collect(own, bucket, bounds, place);
      for (int tries = tuning::bucket_pivot_tries;
           count > given_.capacity && low < bounds.high && this->is_wanted(place, count);) {
        bounds.high = this->pivot_of(run_, given_.capacity, count, place, bounds, --tries);
        count = collect(own, bucket, bounds, place);
      }
      if (low < bounds.high) this->sort(run_, spare_, count, place, bounds);
      place += count;
      low = bounds.high + 1;
    }
  }

  /// Counts a bucket's items that are within the bounds, and copies as many as fit. If the bounds
  /// meet, it emits them instead, from `place` on.
  SF_OUTLINED i64 collect(const Piece& own, i64 bucket, Bounds bounds, i64 place) const {
    const Run to = run_;
    const i64 capacity = given_.capacity;
    i64 count = 0;
    i64 emitted = 0;
    for (i64 other = own.first; other < own.first + own.count; ++other) {
      const Run from = piece(other).items;
      const i64 next = lesser(other + 1, own.first + own.count - 1);
      const Run ahead = piece(next).items + (starts(next)[bucket] - starts(other)[bucket]);
      for (i64 i = starts(other)[bucket], end = starts(other)[bucket + 1]; i < end; i += N) {
        SF_UNROLL for (int k = 0; k < K; ++k) prefetch(u64(ahead.at + k * ahead.plane + i));
        const I items = from.load(i);
        const u32 lanes = I::first(end - i) &
                          ~I::below(V{} + U(bounds.high - bounds.low), items.word[0] - bounds.low);
        to.store(lesser(count, capacity), items.packed(lanes));
        count += __builtin_popcount(lanes);
      }
      if (bounds.low < bounds.high) continue;
      this->sort(run_, spare_, count, place + emitted, bounds);
      emitted += count;
      count = 0;
    }
    return emitted + count;
  }

  const SortTasks<i64>& given_;
  Run run_;
  Run spare_;
};

template <class Config>
SF_INLINE void sort(const u64* words, i64 task, void* workspace) {
  // The first word is the address of the fault records.
  SortTask<Config>(*reinterpret_cast<const SortTasks<i64>*>(words + 1), workspace).run(task);
}

}  // namespace sf
