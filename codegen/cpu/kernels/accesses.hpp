// Moves an access's records between memory and the lanes of an `Element` or a `Segment`.
#pragma once

#include "codegen/cpu/kernels/prelude.hpp"
#include "codegen/cpu/kernels/transpose.hpp"

namespace sf {

/// Such records move as one integer. Others are transposed.
template <class Access>
inline constexpr bool fits_a_lane = Access::bytes <= 8 && (Access::bytes & Access::bytes - 1) == 0;

template <class Access>
inline constexpr int record_columns = ceil_divide(Access::bytes, vector_bytes) * lanes;

/// `lane * stride`, where lanes from `count` on repeat the last before them.
template <int W, class Count>
SF_INLINE Value<i64, W> lane_offsets(i64 stride, Count count) {
  auto index = lane_numbers<W>();
  if constexpr (is_same<Count, int>) index = minimum(index, uniform<W>(count - 1));
  return multiply(cast<i64>(index), uniform<W>(stride));
}

/// Whether a field does not start where a column holds one. Only a part of a struct can have such.
template <class T, int at>
inline constexpr bool straddles = at % lesser<int>(sizeof(T), 4) != 0;

/// Sets the access's fields from records that start at byte `offset` of some rows.
template <class Access, class Record>
SF_INLINE void read_columns(Record& record, const Words* columns, unsigned offset) {
  Access::fields([&]<class T, int at>(Field<T, at>, auto& value)
                     SF_LAMBDA { value = read_column<T>(columns, offset + at); },
                 record);
}

template <class Access, class Record>
SF_INLINE void write_columns(const Record& record, Words* columns, unsigned offset) {
  Access::fields(
      [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
        if constexpr (!straddles<T, at>) write_column(columns, offset + at, value);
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
/// `Whole<W>{}` or an int, and the lanes past it get a copy of a real record.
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
    Words columns[record_columns<Access>];
    if (step == Step::unit && count == W) {
      if constexpr (step == Step::unit) load_packed_rows<Access::bytes>(columns, address, address);
      read_columns<Access>(record, columns, 0);
    } else {
      Words escaped[record_columns<Access>];  // apart, so that `columns` can stay in registers
      load_rows(escaped, {address, stride, count}, Access::bytes, address);
      read_columns<Access>(record, escaped, 0);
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
    Words columns[record_columns<Access>] = {};
    write_columns<Access>(record, columns, 0);
    if constexpr (step == Step::unit) {
      if (count == W) return store_packed_rows<Access::bytes>(columns, address, policy);
    }
    store_rows(columns, {address, stride, count}, Access::bytes);
    Access::fields(
        [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
          if constexpr (straddles<T, at>) {
            for (int i = 0; i < count; ++i) write(address + i * stride + at, lane(value, i));
          }
        },
        record);
  }
}

}  // namespace sf
