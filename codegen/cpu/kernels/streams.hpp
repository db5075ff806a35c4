// Moves a stream's records between memory and the lanes of an `Element` or a `Segment`.
#pragma once

#include "codegen/cpu/kernels/prelude.hpp"
#include "codegen/cpu/kernels/transpose.hpp"

namespace sf {

/// Such records move as one integer. Others are transposed.
template <class Stream>
inline constexpr bool fits_a_lane = Stream::bytes <= 8 && (Stream::bytes & Stream::bytes - 1) == 0;

template <class Stream>
inline constexpr int record_columns = ceil_divide(Stream::bytes, vector_bytes) * lanes;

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

/// Sets the stream's fields from records that start at byte `offset` of some rows.
template <class Stream, class Record>
SF_INLINE void read_columns(Record& record, const Words* columns, unsigned offset) {
  Stream::fields([&]<class T, int at>(Field<T, at>, auto& value)
                     SF_LAMBDA { value = read_column<T>(columns, offset + at); },
                 record);
}

template <class Stream, class Record>
SF_INLINE void write_columns(const Record& record, Words* columns, unsigned offset) {
  Stream::fields(
      [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
        if constexpr (!straddles<T, at>) write_column(columns, offset + at, value);
      },
      record);
}

/// Sets the stream's fields from integers that hold whole records.
template <class Stream, class Record, class U, int W>
SF_INLINE void unpack_fields(Record& record, Value<U, W> bits) {
  Stream::fields(
      [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
        value = from_bits<T>(at == 0 ? bits : shift_right(bits, uniform<W>(U(8 * at))));
      },
      record);
}

/// Gives lane i the record at `address + i * stride`, where `step` classes the stride. `count` is
/// `Whole<W>{}` or an int, and the lanes past it get a copy of a real record.
template <class Stream, Step step, template <int> class Record, int W, class Count>
SF_INLINE void load(Record<W>& record, u64 address, i64 stride, Count count) {
  using Bits = Unsigned<Stream::bytes>;
  if constexpr (Stream::role == Role::counter) {
    auto index = add(uniform<W>(i64(address)), lane_offsets<W>(stride, count));
    Stream::fields([&]<class T, int at>(Field<T, at>, auto& value)
                       SF_LAMBDA { value = cast<T>(index); },
                   record);
  } else if constexpr (W == 1 || step == Step::none) {
    Stream::fields(
        [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
          value = splat<W>(from_bits<T>(scalar(read<Unsigned<sizeof(T)>>(address + at))));
        },
        record);
  } else if constexpr (fits_a_lane<Stream> && step == Step::unit) {
    unpack_fields<Stream>(record, load_adjacent<Bits>(address, count));
  } else if constexpr (fits_a_lane<Stream>) {
    unpack_fields<Stream>(record, load_spaced<Bits>(address, stride, count));
  } else {
    Words columns[record_columns<Stream>];
    if (step == Step::unit && count == W) {
      if constexpr (step == Step::unit) load_packed_rows<Stream::bytes>(columns, address, address);
      read_columns<Stream>(record, columns, 0);
    } else {
      Words escaped[record_columns<Stream>];  // apart, so that `columns` can stay in registers
      load_rows(escaped, {address, stride, count}, Stream::bytes, address);
      read_columns<Stream>(record, escaped, 0);
    }
    Stream::fields(
        [&]<class T, int at>(Field<T, at>, auto& value) SF_LAMBDA {
          if constexpr (straddles<T, at>)
            value = from_bits<T>(load_spaced<Unsigned<sizeof(T)>>(address + at, stride, count));
        },
        record);
  }
}

/// Writes the first `count` lanes.
template <class Stream, Step step, template <int> class Record, int W, class Count>
SF_INLINE void store(const Record<W>& record, u64 address, i64 stride, Count count,
                     WritePolicy policy = {}) {
  if constexpr (W == 1) {
    Stream::fields([&]<class T, int at>(Field<T, at>, const auto& value)
                       SF_LAMBDA { write(address + at, lane(to_bits(value), 0)); },
                   record);
  } else if constexpr (fits_a_lane<Stream>) {
    using Bits = Unsigned<Stream::bytes>;
    auto bits = uniform<W>(Bits(0));
    Stream::fields(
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
    Words columns[record_columns<Stream>] = {};
    write_columns<Stream>(record, columns, 0);
    if constexpr (step == Step::unit) {
      if (count == W) return store_packed_rows<Stream::bytes>(columns, address, policy);
    }
    store_rows(columns, {address, stride, count}, Stream::bytes);
    Stream::fields(
        [&]<class T, int at>(Field<T, at>, const auto& value) SF_LAMBDA {
          if constexpr (straddles<T, at>) {
            for (int i = 0; i < count; ++i) write(address + i * stride + at, lane(value, i));
          }
        },
        record);
  }
}

}  // namespace sf
