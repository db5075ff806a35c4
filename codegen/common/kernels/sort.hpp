// What the sorts of both back ends share: where rows lie, and keys as unsigned integers.
#pragma once

#include "codegen/common/kernels/offsets.hpp"

namespace sf {

/// As `ir::SortWindow`.
enum class SortWindow { all, top, quantile };

struct SortRow {
  /// Of its first key.
  u64 address;
  i64 length;
  /// Where its results start.
  i64 target;
};

/// An `ir::Sort`. The address of what it lacks is 0.
template <class Word>
struct SortRows {
  Word keys = {};
  Word key_stride = {};
  Word copies = {};
  Word length = {};
  /// In each copy: 1 if there are no offsets.
  Word segments = {};
  Word offsets = {};
  /// Negative if they are signed.
  Word offset_bytes = {};
  Word first_offset = {};
  Word lengths = {};
  /// All bits of a key if the order descends, or else 0.
  Word flip = {};
  Word window = {};
  Word width = {};
  Word fraction_bits = {};
  Word fraction = {};
  Word values = {};
  Word positions = {};
};

/// `Config` has a key's `key_bytes`, `is_signed`, and `fraction_bits` if it is a float; the
/// `word_bytes` that hold a key or a position; and whether `positions` are wanted. `Memory` has
/// `read<T>(address)`.
template <class Config, class Memory>
struct SortKeys {
  using Bits = Unsigned<Config::key_bytes>;
  using Word = Unsigned<Config::word_bytes>;
  static constexpr bool is_float = Config::fraction_bits > 0;
  static constexpr Word ones = Bits(-1);
  static constexpr Word sign = ones / 2 + 1;
  static constexpr Word infinity = (sign - 1) >> Config::fraction_bits << Config::fraction_bits;

  SortRows<i64> rows;

  /// A number that orders as the key does, for one `Word` or a vector of them. It is the same for
  /// both zeros, and for all NaNs.
  template <class V>
  constexpr V ordinal(V bits) const {
    if constexpr (is_float) {
      const V size = bits & (sign - 1);
      return (size > infinity ? ones : bits < sign ? sign + size : sign - size) ^ Word(rows.flip);
    } else {
      return bits ^ (Word(rows.flip) ^ (Config::is_signed ? sign : 0));
    }
  }

  template <class V>
  constexpr V key_of(V number) const {
    if constexpr (is_float) {
      number ^= Word(rows.flip);
      return number < sign ? (0 - number) & ones : number - sign;
    } else {
      return ordinal(number);
    }
  }

  /// The position at which a segment begins.
  constexpr i64 begin_of(i64 segment) const {
    const auto clamped = [&](auto type) {
      const auto offset =
          Memory{}.template read<decltype(type)>(rows.offsets + segment * i64(sizeof(type)));
      return clamp_offset(offset, rows.first_offset, rows.first_offset + rows.length) -
             rows.first_offset;
    };
    const i64 bytes = rows.offset_bytes;
    if (bytes == -4) return clamped(i32());
    if (bytes == -8) return clamped(i64());
    if (bytes >= 4) return bytes == 4 ? clamped(u32()) : clamped(u64());
    if (bytes > 0) return bytes == 1 ? clamped(u8()) : clamped(u16());
    return bytes == -1 ? clamped(i8()) : clamped(i16());
  }

  constexpr SortRow row(i64 copy, i64 segment, i64 begin, i64 end) const {
    const i64 number = copy * rows.segments + segment;
    i64 length = end < begin ? 0 : end - begin;
    if (rows.lengths != 0)
      length = clamp_offset(Memory{}.template read<i64>(rows.lengths + 8 * number), 0, length);
    return {u64(rows.keys + copy * rows.key_stride + begin * Config::key_bytes), length,
            is(SortWindow::all) ? copy * rows.length + begin : number * rows.width};
  }

  constexpr bool is(SortWindow window) const { return rows.window == i64(window); }

  /// The lower of the two places that a quantile lies between, in a row that is not empty.
  constexpr i64 lower_place(i64 length) const {
    const f64 fraction = rows.fraction != 0 ? Memory{}.template read<f64>(rows.fraction)
                                            : __builtin_bit_cast(f64, rows.fraction_bits);
    return fraction > 0 && fraction <= 1 ? i64(fraction * f64(length - 1)) : 0;
  }
};

}  // namespace sf
