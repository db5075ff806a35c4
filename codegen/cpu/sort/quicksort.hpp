// One thread's sort of one row: a vectorised quicksort that ends in networks, after Blacher et al.,
// "Vectorized and performance-portable Quicksort" (2022). It skips the parts that lie outside the
// window of wanted places, which makes it a selection too. Partitions are stable, so a part whose
// keys are equal is done.
#pragma once

#include "codegen/cpu/sort/arguments.hpp"
#include "codegen/cpu/sort/items.hpp"
#include "codegen/cpu/tuning.hpp"

namespace sf {

struct PlainMemory {
  template <class T>
  SF_INLINE T read(u64 address) const {
    return sf::read<T>(address);
  }
};

template <class Config>
class Quicksort : public SortKeys<Config, PlainMemory> {
 public:
  using Keys = SortKeys<Config, PlainMemory>;
  using Keys::rows, Keys::is, Keys::is_float;
  using U = typename Keys::Word;
  using Bits = typename Keys::Bits;
  static constexpr int K = Config::positions ? 2 : 1;
  using I = Items<U, K>;
  using V = typename I::V;
  static constexpr int N = I::count;

  /// Items in memory. Their positions lie `plane` words after their ordinals.
  struct Run {
    U* at;
    i64 plane;

    SF_INLINE Run operator+(i64 count) const { return {at + count, plane}; }
    SF_INLINE I load(i64 i) const {
      return I::each([&](int k) SF_LAMBDA { return read<V>(u64(at + k * plane + i)); });
    }
    SF_INLINE void store(i64 i, I items) const {
      SF_UNROLL for (int k = 0; k < K; ++k) write(u64(at + k * plane + i), items.word[k]);
    }
    /// Adds the items of some lanes to those that it has.
    SF_INLINE void append(i64& count, I items, u32 lanes) const {
      store(count, items.packed(lanes));
      count += __builtin_popcount(lanes);
    }
    SF_INLINE void copy(Run from, i64 count) const {
      for (i64 i = 0; i < count; i += N) store(i, from.load(i));
    }
  };

  /// Inclusive bounds on some ordinals.
  struct Bounds {
    U low = 0;
    U high = U(-1);
  };

  /// The wanted places, and where the first goes: among the results, or to `kept` if there is one.
  struct Window {
    i64 first, end, target;
    Run kept;
  } window;
  /// Whether a key that was loaded may not be the one that its ordinal gives back.
  bool has_special = false;

  SF_INLINE explicit Quicksort(const SortRows<i64>& given) : Keys{given} {}

  SF_INLINE Window window_of(const SortRow& row) const {
    if (is(SortWindow::all)) return {0, row.length, row.target};
    const i64 first = is(SortWindow::top) ? 0 : this->lower_place(row.length);
    return {first, lesser(first + (is(SortWindow::top) ? rows.width : 2), row.length), row.target};
  }

  /// From 0 to N keys at a position of a row. The other lanes are greater than any.
  template <class Count>
  SF_INLINE I load(u64 address, i64 position, Count count, V& sizes) const {
    constexpr bool is_whole = !is_same<Count, int>;
    const u64 from = address + position * sizeof(Bits);
    Words words{};
    if constexpr (is_whole) {
      __builtin_memcpy(&words, reinterpret_cast<const void*>(from), N * sizeof(Bits));
    } else {
      words = read_some(from, count * sizeof(Bits));
    }
    V bits = V(words);
    if constexpr (sizeof(Bits) < sizeof(U)) {
      const auto narrow = read<Vector<Bits, N>>(u64(&words));
      if constexpr (sizeof(U) == 4) bits = unpack_lanes<Bits>(narrow).part[0];
      if constexpr (sizeof(U) == 8) bits = __builtin_convertvector(narrow, V);
    }
    // Only -0 and NaN are larger than infinity here.
    if constexpr (is_float) {
      const V size = bits == Keys::sign ? Keys::ones : bits & (Keys::sign - 1);
      sizes = sizes < size ? size : sizes;
    }
    I items;
    items.word[K - 1] = I::numbers() + U(position);
    items.word[0] = this->ordinal(bits);
    return is_whole ? items : I::choose(I::mask_of(I::first(count)), items, I::greatest());
  }

  static SF_INLINE bool any_special(V sizes) {
    return is_float && I::below(V{} + Keys::infinity, sizes) != 0;
  }

  SF_INLINE void load_all(Run to, u64 address, i64 begin, i64 count) {
    const Quicksort own = *this;
    V sizes{};
    i64 i = 0;
    for (; i + N < count; i += N) {
      prefetch(address + (begin + i) * sizeof(Bits) + tuning::prefetch_bytes);
      to.store(i, own.load(address, begin + i, Whole<N>{}, sizes));
    }
    to.store(i, own.load(address, begin + i, int(count - i), sizes));
    has_special |= any_special(sizes);
  }

  /// Writes from 0 to N results.
  SF_INLINE void store(i64 target, I items, int count) const {
    if (K == 1 || rows.values != 0) {
      const V bits = this->key_of(items.word[0]);
      Words words = Words(bits);
      if constexpr (sizeof(Bits) < sizeof(U)) {
        if constexpr (sizeof(U) == 4) write(u64(&words), pack_lanes<Bits>({{bits}}));
        if constexpr (sizeof(U) == 8)
          write(u64(&words), __builtin_convertvector(bits, Vector<Bits, N>));
      }
      const u64 address = rows.values + target * sizeof(Bits);
      prefetch(address + tuning::scatter_prefetch_bytes);
      write_some(address, words, count * sizeof(Bits));
    }
    if constexpr (K == 2) {
      const u64 address = rows.positions + target * 8;
      const Words words = Words(items.word[1]);
      prefetch(address + tuning::scatter_prefetch_bytes);
      if constexpr (sizeof(U) == 8) return write_some(address, words, count * 8);
      const int low = lesser(count, N / 2);
      write_some(address, shuffle<Zip<0>>(words, Words{}), low * 8);
      write_some(address + vector_bytes, shuffle<Zip<1>>(words, Words{}), (count - low) * 8);
    }
  }

  /// For sorted items, the first of which has this place.
  SF_INLINE void emit(Run sorted, i64 place, i64 count) const {
    const Quicksort own = *this;
    const i64 end = lesser(place + count, window.end);
    for (i64 at = place < window.first ? window.first : place; at < end; at += N) {
      if (own.window.kept.at != nullptr) {
        own.window.kept.store(at - own.window.first, sorted.load(at - place));
      } else {
        own.store(own.window.target + at - own.window.first, sorted.load(at - place),
                  lesser<i64>(N, end - at));
      }
    }
  }

  SF_INLINE bool is_wanted(i64 place, i64 count) const {
    return count > 0 && place < window.end && place + count > window.first;
  }

  /// Leaves the items up to the pivot where they are, and counts them. The rest go to `spare`.
  static SF_INLINE i64 partition(Run run, Run spare, i64 count, U pivot) {
    i64 lower = 0;
    i64 upper = 0;
    const auto step = [&](i64 i, u32 lanes) SF_LAMBDA {
      const I items = run.load(i);
      const u32 above = I::below(V{} + pivot, items.word[0]) & lanes;
      run.append(lower, items, above ^ lanes);
      spare.append(upper, items, above);
    };
    i64 i = 0;
    for (; i + N < count; i += N) step(i, I::first(N));
    step(i, I::first(count - i));
    return lower;
  }

  /// An ordinal below the upper bound, for `count` items of which some are wanted. The run holds
  /// `held` of them, at least N. Where samples have failed for `tries`, it halves the bounds, so
  /// that no input takes quadratic time.
  SF_INLINE U pivot_of(Run run, i64 held, i64 count, i64 place, Bounds bounds, int tries) const {
    if (tries < 0) return bounds.low + (bounds.high - bounds.low) / 2;
    // Just past the window, if that is near an end.
    const i64 before = window.first - place;
    const i64 through = window.end - place;
    int lane = (N - 1) / 2;
    using Ordinals = Items<U, 1>;
    const auto at = [&](i64 i) SF_LAMBDA { return Ordinals{{run.load(i).word[0]}}; };
    Ordinals sample[] = {at((held - N) / 2)};
    if (3 * through < count) {
      lane = lesser<int>(f32(through * N) / count + 1.5f, N - 1);
    } else if (3 * before > 2 * count) {
      lane = N - 1 - lesser<int>(f32((count - before) * N) / count + 1.5f, N - 1);
    } else {
      Ordinals early = at((held - N) / 8);
      Ordinals late = at(held - N - (held - N) / 8);
      Ordinals::order(early, late);
      Ordinals::order(early, sample[0]);
      Ordinals::order(sample[0], late);
    }
    Network<Ordinals, 1>::sort(sample);
    return lesser<U>(sample[0].word[0][lane], bounds.high - 1);
  }

  /// Emits the wanted places of a run, whose first has `place`. It overwrites the run and what
  /// follows it, and as much of `spare`.
  SF_OUTLINED void sort(Run run, Run spare, i64 count, i64 place, Bounds bounds = {},
                        int tries = tuning::pivot_tries) const {
    while (is_wanted(place, count)) {
      const bool is_whole = window.first <= place && place + count <= window.end;
      if (bounds.low == bounds.high) return emit(run, place, count);
      if (count <= (is_whole ? most_registers : tuning::selecting_registers / K) * N)
        return sort_few<1>(run, count, place);
      const U pivot = pivot_of(run, count, count, place, bounds, --tries);
      const i64 lower = partition(run, spare, count, pivot);
      if (!is_wanted(place + lower, count - lower)) {
        count = lower;
        bounds.high = pivot;
        continue;
      }
      if (is_wanted(place, lower))
        sort(run, spare + (count - lower), lower, place, {bounds.low, pivot}, tries);
      const Run free = run;
      run = spare;
      spare = free;
      count -= lower;
      place += lower;
      bounds.low = pivot + 1;
    }
  }

  /// Sorts some places into `kept`.
  SF_INLINE void sort_into(Run kept, i64 first, i64 end, Run run, Run spare, i64 count) const {
    Quicksort keeping = *this;
    keeping.window = {first, end, 0, kept};
    keeping.sort(run, spare, count, 0);
  }

  /// Whether a row is long enough for `load_least` to gain.
  SF_INLINE bool is_sifted(i64 length) const {
    return is(SortWindow::top) && length >= group_registers() * block + tuning::least_sifted;
  }

  /// Like `load_all`, but it drops most keys that cannot be among the top k, and returns the number
  /// of the others. One pass takes the least of each lane of each block, and of each group of
  /// blocks. At least k keys are no greater than the k-th of those, and few blocks have any.
  SF_OUTLINED i64 load_least(Run run, Run spare, u64 address, i64 begin, i64 count) {
    has_special = is_float;
    const Quicksort own = *this;
    const i64 groups = group_registers();
    const i64 blocks = count / block;
    V* const minima = reinterpret_cast<V*>(spare.at);
    V unused{};
    for (i64 group = 0; group < groups; ++group) run.store(group * N, I::greatest());
    for (i64 number = 0, group = 0; number < blocks; ++number) {
      V least = ~V{};
      SF_UNROLL for (int i = 0; i < block; i += N) {
        const i64 position = begin + number * block + i;
        prefetch(address + position * sizeof(Bits) + tuning::prefetch_bytes);
        const V ordinals = own.load(address, position, Whole<N>{}, unused).word[0];
        least = ordinals < least ? ordinals : least;
      }
      V& of_group = reinterpret_cast<V*>(run.at)[group];
      of_group = least < of_group ? least : of_group;
      minima[number] = least;
      group = group + 1 == groups ? 0 : group + 1;
    }
    const Run kept = run + (groups * N + spare_items);
    sort_into(kept, rows.width - 1, rows.width, run, spare + blocks * N, groups * N);
    const V bar = V{} + kept.at[0];

    // Listing the blocks first spares a mispredicted branch for each.
    U* const listed = spare.at + blocks * N;
    i64 length = 0;
    for (i64 number = 0; number < blocks; ++number) {
      listed[length] = number;
      length += I::below(bar, minima[number]) != I::first(N);
    }
    i64 held = 0;
    const auto sift = [&](i64 position, auto lanes) SF_LAMBDA {
      const I items = own.load(address, begin + position, lanes, unused);
      run.append(held, items, ~I::below(bar, items.word[0]) & I::first(lanes));
    };
    for (i64 next = 0; next < length; ++next) {
      SF_UNROLL for (int i = 0; i < block; i += N) {
        prefetch(address + (begin + count + next * block + i) * sizeof(Bits));
        sift(i64(listed[next]) * block + i, Whole<N>{});
      }
    }
    for (i64 i = blocks * block; i < count; i += N) sift(i, int(lesser<i64>(N, count - i)));
    return held;
  }

  /// Zeros and NaNs that are equal keep their order, so their bits are copied from the row.
  SF_OUTLINED void restore(const SortRow& row) const {
    const Window all = window_of(row);
    Bits* const sorted = reinterpret_cast<Bits*>(rows.values) + row.target;
    const U kinds[] = {this->ordinal(U(0)), this->ordinal(Keys::ones)};
    for (const U kind : kinds) {
      i64 place = 0;
      for (i64 width = all.end; width > 0; width /= 2) {
        if (this->ordinal(U(sorted[place + width / 2])) < kind) place += width - width / 2;
      }
      const auto is_open = [&] {
        return place < all.end && this->ordinal(U(sorted[place])) == kind;
      };
      for (i64 i = 0; i < row.length && is_open(); i += N) {
        for (u32 lanes = equal_lanes(row, i, kind); lanes != 0 && place < all.end;
             lanes &= lanes - 1)
          sorted[place++] = read<Bits>(row.address + (i + __builtin_ctz(lanes)) * sizeof(Bits));
      }
    }
  }

  SF_OUTLINED bool has_nan(const SortRow& row) const {
    for (i64 i = 0; i < row.length; i += N) {
      if (equal_lanes(row, i, this->ordinal(Keys::ones)) != 0) return true;
    }
    return false;
  }

 private:
  /// Half of the processor's registers.
  static constexpr int most_registers = (vector_bytes == 64 ? 16 : 8) / K;

  static constexpr int block = tuning::sifted_registers * N;
  SF_INLINE i64 group_registers() const {
    return ceil_divide<i64>(tuning::groups_per_place * rows.width, N);
  }

  SF_INLINE u32 equal_lanes(const SortRow& row, i64 position, U ordinal) const {
    V unused{};
    const int count = lesser<i64>(N, row.length - position);
    const V ordinals = load(row.address, position, count, unused).word[0];
    return I::bits(compare_parts<Relation::equal, U>(ordinals, V{} + ordinal)) & I::first(count);
  }

  template <int R>
  SF_INLINE void sort_few(Run run, i64 count, i64 place) const {
    if constexpr (R < most_registers) {
      if (count > R * N) return sort_few<2 * R>(run, count, place);
    }
    sort_registers<R>(run, count);
    emit_few(run, place, count);
  }

  SF_OUTLINED void emit_few(Run run, i64 place, i64 count) const { emit(run, place, count); }

  template <int R>
  static SF_OUTLINED void sort_registers(Run run, i64 count) {
    I items[R];
    SF_UNROLL for (int r = 0; r < R; ++r) {
      items[r] = run.load(r * N);
      if (r < R / 2) continue;
      const auto is_real = compare_parts<Relation::less, U>(I::numbers() + r * N, V{} + U(count));
      items[r] = I::choose(is_real, items[r], I::greatest());
    }
    Network<I, R>::sort(items);
    SF_UNROLL for (int r = 0; r < R; ++r) run.store(r * N, items[r]);
  }

  /// `read_first` and `write_first`, for no bytes too. With masks, no branch depends on how many.
  static SF_INLINE Words read_some(u64 address, int bytes) {
#if SF_AVX512
    Words words;
    asm("vmovdqu8 %1, %0%{%2%}%{z%}"
        : "=v"(words)
        : "m"(*reinterpret_cast<const RegisterBytes*>(address)),
          "Yk"(__builtin_ia32_bzhi_di(~0ULL, bytes)));
    return words;
#else
    return bytes == 0 ? Words{} : read_first(address, bytes);
#endif
  }

  static SF_INLINE void write_some(u64 address, Words words, int bytes) {
#if SF_AVX512
    asm("vmovdqu8 %1, %0%{%2%}"
        : "+m"(*reinterpret_cast<RegisterBytes*>(address))
        : "v"(words), "Yk"(__builtin_ia32_bzhi_di(~0ULL, bytes)));
#else
    if (bytes == vector_bytes) return write(address, words);
    if (bytes > 0) write_first(address, words, bytes);
#endif
  }
};

}  // namespace sf
