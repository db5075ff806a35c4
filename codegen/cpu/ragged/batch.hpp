// A *batch* is as many consecutive ragged segments as fit the first-level cache, and a *group* is a
// register of them. Positions count from the batch's first element.
#pragma once

#include "codegen/cpu/primitives/lane_moves.hpp"
#include "codegen/cpu/ragged/staging.hpp"
#include "codegen/cpu/ragged/tiles.hpp"

namespace sf {

using Numbers = Value<i32, lanes>;

inline constexpr int batch_elements = tuning::batch_registers * lanes;
static_assert(tuning::batch_registers <= max_chunk);

SF_INLINE Numbers numbers_at(const i32* address) { return read<Numbers>(u64(address)); }

template <class Problem, int most_groups>
class Batch {
 public:
  /// If nothing is read or written per segment, it passes over empty ones, and so loses count of
  /// the others' indices. That halves the time where most are empty.
  static constexpr bool drops_empty = Problem::Config::drops_empty;

  SF_INLINE explicit Batch(const u64* words) : offsets(words) {}

  /// Takes the first segments of a range and returns how many. If not even one group fits, it
  /// stops at the first that is over `longest`. Groups start at multiples of `lanes` where they
  /// can, so that results are written whole.
  SF_INLINE int take(const Range left, int longest) {
    Offsets<Problem> given = offsets;
    const auto end_of = [&](int count, i64 low) SF_LAMBDA {
      return given.within(left.first_segment + count, left.begin + low, left.end) - left.begin;
    };
    const int skew = drops_empty ? 0 : left.first_segment & lanes - 1;
    const i64 most = skew == 0 ? left.end_segment - left.first_segment
                               : lesser<i64>(left.end_segment - left.first_segment, lanes - skew);

    // Where tiny segments were rare, a fold for every group costs more than listing them does: up
    // to 30% of a sum on a Zen 5.
    longest_tiny = tiny_ * lanes < size ? 0 : quad;
    Numbers tiny_limit = uniform<lanes>(longest_tiny);
    Numbers tiny = uniform<lanes>(0);
    int found = 0;
    const auto list_group = [&](u32 first, Numbers starts, Numbers sizes) SF_LAMBDA {
      if constexpr (!Problem::Config::reduces) return;
      auto is_tiny = less(cast<u32>(subtract(sizes, uniform<lanes>(1))), uniform<lanes>(u32(quad)));
      tiny = select(is_tiny, add(tiny, uniform<lanes>(1)), tiny);
      listed_before[first / lanes] = found;
      found += compress(list + found, bit_or(starts, shift_left(sizes, uniform<lanes>(16))),
                        less(tiny_limit, sizes));
    };

    int taken = 0;
    int held = 0;
    int end = 0;
    const auto take_group = [&](auto count, int group_end) SF_LAMBDA {
      Numbers ends = load_ends(given.address(left.first_segment + taken + 1), count, left.begin,
                               end, group_end);
      Numbers starts = select(first_lanes<lanes>(1), uniform<lanes>(end), lanes_up(ends, 1));
      Numbers sizes = subtract(ends, starts);
      if constexpr (drops_empty) {
        prefetch(given.address(left.first_segment + taken + tuning::batch_groups * lanes));
        compress(begins + held, starts, is_nonzero(sizes));
        held += compress(lengths + held, sizes, is_nonzero(sizes));
      } else {
        write(u64(begins + held), starts);
        write(u64(lengths + held), sizes);
        list_group(held, starts, sizes);
        held += count;
      }
      taken += count;
      end = group_end;
    };
    while (taken + lanes <= most && held + lanes <= most_groups * lanes) {
      const i64 group_end = end_of(taken + lanes, end);
      if (group_end > batch_elements) break;
      take_group(Whole<lanes>{}, group_end);
    }
    if (taken == 0) {
      int count = 0;
      for (i64 reached = 0; count < lesser<i64>(most, lanes); ++count) {
        const i64 next = end_of(count + 1, 0);
        if (next > lesser<i64>(reached + longest, batch_elements)) break;
        reached = next;
      }
      if (count == 0) return 0;
      take_group(count, end_of(count, 0));
    }
    if constexpr (drops_empty) {
      write(u64(begins + held), uniform<lanes>(end));
      write(u64(lengths + held), Words{});
      for (int first = 0; first < held; first += lanes) {
        list_group(first, numbers_at(begins + first), numbers_at(lengths + first));
      }
    }

    first_segment = left.first_segment;
    size = held;
    length = end;
    listed = found;
    const Numbers tiny_counts[] = {tiny};
    tiny_ = 0;
    for (int i = 0; i < lanes; ++i) tiny_ += lane(tiny_counts[0], i);
    begins[groups() * lanes] = end;
    write(u64(list + found), Words{});
    return taken;
  }

  /// For each element, the lane of its segment. Each segment writes more than it needs to, and
  /// those after it overwrite the excess. Without the narrow case, a softmax of pairs takes 29%
  /// longer.
  SF_INLINE void find_segment_lanes(u8* result) const {
    constexpr int narrow = 16;
    for (int first = 0, end = size; first < end; first += lanes) {
      const i32* starts = begins + first;
      Numbers sizes = numbers_at(lengths + first);
      if (!any(less(uniform<lanes>(narrow), sizes))) {
        SF_UNROLL for (int i = 0; i < lanes; ++i)
            write(u64(result + starts[i]), Vector<u8, narrow>{} + u8(i));
        continue;
      }
      for (u32 left = lane_bits(is_nonzero(sizes)); left != 0; left &= left - 1) {
        const u8 i = __builtin_ctz(left);
        int position = starts[i];
        do {
          write(u64(result + position), Vector<u8>{} + i);
          position += vector_bytes;
        } while (position < starts[i + 1]);
      }
    }
  }

  /// For each element, how many of its segment come before it, up to a register of them. Again a
  /// segment's excess is overwritten.
  SF_INLINE void find_reaches(u8* result) const {
    for (int first = 0, end = length; first < end; first += vector_bytes)
      write(u64(result + first), Vector<u8>{} + u8(lanes));
    const auto rising = pack_lanes(cast<u8>(lane_numbers<lanes>()));
    for (int first = 0, end = size; first < end; first += lanes) {
      SF_UNROLL for (int i = 0; i < lanes; ++i) write(u64(result + begins[first + i]), rising);
    }
  }

  SF_INLINE int groups() const { return ceil_divide<u32>(size, lanes); }
  SF_INLINE int group_size(int group) const { return lesser(size - group * lanes, lanes); }
  SF_INLINE bool has_tiny() const { return tiny_ > 0 && longest_tiny > 0; }

  Offsets<Problem> offsets;
  i64 first_segment;
  int size = 0;
  int length;
  /// Segments longer than `longest_tiny` are listed.
  int longest_tiny;
  int listed;

  // Lanes past the last segment hold empty ones at its end.
  alignas(vector_bytes) i32 begins[(most_groups + 1) * lanes];
  alignas(vector_bytes) i32 lengths[(most_groups + 1) * lanes];
  /// Each entry has a length above a begin. A register of empty ones follows.
  alignas(vector_bytes) i32 list[(most_groups + 1) * lanes];
  i32 listed_before[most_groups];

 private:
  /// Where a group's segments end, counted from `origin`. They rise from `low` to `high`.
  template <class Count>
  static SF_INLINE Numbers load_ends(u64 address, Count count, i64 origin, int low, int high) {
    using Offset = typename Problem::Offset;
    auto given = from_bits<Offset>(load_adjacent<Unsigned<sizeof(Offset)>>(address, count));
    if constexpr (!Problem::checked) {
      given = minimum(maximum(given, uniform<lanes>(Offset(origin + low))),
                      uniform<lanes>(Offset(origin + high)));
    }
    Numbers ends = subtract(cast<i32>(given), uniform<lanes>(i32(origin)));
    if constexpr (is_same<Count, int>)
      ends = select(first_lanes<lanes>(count), ends, uniform<lanes>(high));
    if constexpr (!Problem::checked) {
      SF_UNROLL for (int distance = 1; distance < lanes; distance *= 2) ends =
          maximum(ends, lanes_up(ends, distance));
    }
    return ends;
  }

  int tiny_ = 0;
};

}  // namespace sf
