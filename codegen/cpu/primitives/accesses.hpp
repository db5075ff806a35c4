// Moves an access's records between memory and the lanes of an `Element` or a `Segment`.
#pragma once

#include "codegen/cpu/primitives/prelude.hpp"
#include "codegen/cpu/primitives/transpose.hpp"

namespace sf {

/// Such records move as one integer. Others are transposed.
template <class Access>
inline constexpr bool fits_a_lane = Access::bytes <= 8 && (Access::bytes & Access::bytes - 1) == 0;

template <class Access>
inline constexpr int record_registers = ceil_divide(Access::bytes, vector_bytes) * lanes;

/// `lane * stride`, where lanes from `count` on repeat the last before them.
template <int W, class Count>
SF_INLINE Value<i64, W> lane_offsets(i64 stride, Count count) {
  auto index = lane_numbers<W>();
  if constexpr (is_same<Count, int>) index = minimum(index, uniform<W>(count - 1));
  return multiply(cast<i64>(index), uniform<W>(stride));
}

/// Whether a field does not start where a transposed register holds one. Only a part of a struct
/// can have such.
template <class T, int at>
inline constexpr bool straddles = at % lesser<int>(sizeof(T), 4) != 0;

/// Sets the access's fields from records that start at byte `offset` of transposed rows.
template <class Access, class Record>
SF_INLINE void read_fields(Record& record, const Words* transposed, unsigned offset) {
  Access::fields([&]<class T, int at>(Field<T, at>, auto& value)
                     SF_LAMBDA { value = read_transposed<T>(transposed, offset + at); },
                 record);
}

template <class Access, class Record>
SF_INLINE void write_fields(const Record& record, Words* transposed, unsigned offset) {
  Access::fields(
      [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
        if constexpr (!straddles<T, at>) write_transposed(transposed, offset + at, value);
      },
      record);
}

/// Sets the access's fields from integers that hold whole records.
template <class Access, class Record, class U, int W>
SF_INLINE void unpack_fields(Record& record, Value<U, W> bits) {
  Access::fields(
      [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
        value = from_bits<T>(at == 0 ? bits : shift_right(bits, uniform<W>(U(8 * at))));
      },
      record);
}

/// Gives lane i the record at `address + i * stride`, where `step` classes the stride. `count` is
/// `Whole<W>{}` or an int, and the lanes past it repeat the last record, so that
/// together they too hold a real element.
template <class Access, Step step, template <int> class Record, int W, class Count>
SF_INLINE void load(Record<W>& record, u64 address, i64 stride, Count count) {
  using Bits = Unsigned<Access::bytes>;
  if constexpr (Access::role == Role::induction) {
    auto index = add(uniform<W>(i64(address)), lane_offsets<W>(stride, count));
    Access::fields([&]<class T, int at>(Field<T, at>, auto& value)
                       SF_LAMBDA { value = cast<T>(index); },
                   record);
  } else if constexpr (W == 1 || step == Step::none) {
    Access::fields(
        [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
          value = splat<W>(from_bits<T>(scalar(read<Unsigned<sizeof(T)>>(address + at))));
        },
        record);
  } else if constexpr (fits_a_lane<Access> && step == Step::unit) {
    unpack_fields<Access>(record, load_adjacent<Bits>(address, count));
  } else if constexpr (fits_a_lane<Access>) {
    unpack_fields<Access>(record, load_spaced<Bits>(address, stride, count));
  } else {
    Words transposed[record_registers<Access>];
    if (step == Step::unit && count == W) {
      if constexpr (step == Step::unit) load_packed_rows<Access::bytes>(transposed, address);
      read_fields<Access>(record, transposed, 0);
    } else {
      Words escaped[record_registers<Access>];  // apart, so that `transposed` can stay in registers
      load_rows(escaped, {address, stride, count}, Access::bytes);
      read_fields<Access>(record, escaped, 0);
    }
    Access::fields(
        [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
          if constexpr (straddles<T, at>)
            value = from_bits<T>(load_spaced<Unsigned<sizeof(T)>>(address + at, stride, count));
        },
        record);
  }
}

/// Writes the first `count` lanes.
template <class Access, Step step, template <int> class Record, int W, class Count>
SF_INLINE void store(const Record<W>& record, u64 address, i64 stride, Count count,
                     WritePolicy policy = {}) {
  if constexpr (W == 1) {
    Access::fields([&]<class T, int at>(Field<T, at>, const auto& value)
                       SF_LAMBDA { write(address + at, lane(to_bits(value), 0)); },
                   record);
  } else if constexpr (fits_a_lane<Access>) {
    using Bits = Unsigned<Access::bytes>;
    auto bits = uniform<W>(Bits(0));
    Access::fields(
        [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
          bits = bit_or(bits, shift_left(cast<Bits>(to_bits(value)), uniform<W>(Bits(8 * at))));
        },
        record);
    if constexpr (step == Step::unit) {
      store_adjacent(address, bits, count, policy);
    } else {
      SF_ROLLED for (int i = 0; i < count; ++i) write(address + i * stride, lane(bits, i));
    }
  } else {
    Words transposed[record_registers<Access>] = {};
    write_fields<Access>(record, transposed, 0);
    if constexpr (step == Step::unit) {
      if (count == W) return store_packed_rows<Access::bytes>(transposed, address, policy);
    }
    store_rows(transposed, {address, stride, count}, Access::bytes);
    Access::fields(
        [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
          if constexpr (straddles<T, at>) {
            for (int i = 0; i < count; ++i) write(address + i * stride + at, lane(value, i));
          }
        },
        record);
  }
}

/// The kind of axis on which the records of neighbouring lanes are neighbours.
enum class Along { none, elements, segments };

template <class Access, Along along>
inline constexpr Step step_along = along == Along::elements   ? Access::element_step
                                   : along == Along::segments ? Access::segment_step
                                                              : Step::none;

/// Where the records of `count` lanes are: the first lane's are at `address(access)`.
template <Along along, class Space, class Count, class Address>
struct Location {
  Space space;
  Count count;
  Address address;
  WritePolicy policy;

  template <class Access, class Record>
  SF_INLINE void load(Access access, Record& record) const {
    sf::load<Access, step_along<Access, along>>(record, address(access), stride(access), count);
  }
  template <class Access, class Record>
  SF_INLINE void store(Access access, const Record& record) const {
    sf::store<Access, step_along<Access, along>>(record, address(access), stride(access), count,
                                                 policy);
  }
  template <class Access>
  SF_INLINE i64 stride(Access) const {
    if constexpr (along == Along::elements) return space.template element_stride<Access>();
    return space.template segment_stride<Access>();
  }
};

/// An address, or a distance, for each access. `of` fills in those that are per-element.
template <class Problem>
class Addresses {
 public:
  static constexpr int access_words = 1 + Problem::segment_rank + Problem::element_rank;
  template <class Access>
  static constexpr int index_of = Access::word / access_words;

  /// From `f(access)`.
  template <class F>
  static SF_INLINE Addresses of(F f) {
    Addresses all;
    auto set = [&](auto access) SF_LAMBDA { all(access) = f(access); };
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::inputs(set);
      Phase::outputs(set);
    });
    return all;
  }

  template <class Access>
  SF_INLINE u64 operator()(Access) const {
    return values_[index_of<Access>];
  }
  template <class Access>
  SF_INLINE u64& operator()(Access) {
    return values_[index_of<Access>];
  }

  /// So many steps further along the innermost axis of each kind.
  SF_INLINE Addresses moved(Space<Problem> space, i64 segments, i64 elements) const {
    return of([&]<class Access>(Access access) SF_LAMBDA {
      return (*this)(access) + u64(segments) * space.template segment_stride<Access>() +
             u64(elements) * space.template element_stride<Access>();
    });
  }

 private:
  u64 values_[Problem::word_count / access_words + 1];
};

}  // namespace sf
