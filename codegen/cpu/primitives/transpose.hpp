// Transposes `lanes` rows of memory, and back. Register j of the transposed form holds the j-th
// 32-bit word of every row. It serves short segments, chunks of long ones, and structs alike.
#pragma once

#include "codegen/cpu/primitives/memory.hpp"

namespace sf {

/// `Zip` within each 16 bytes, which is the cheapest kind of shuffle.
template <int side>
struct ZipQuads {
  static constexpr int at(int lane, int count) {
    return lane / 4 * 4 + side * 2 + lane % 4 / 2 + lane % 2 * count;
  }
};

/// Transposes each 4 × 4 block of words in four registers.
SF_INLINE void transpose_quads(Words* rows) {
  const Words a = shuffle<ZipQuads<0>>(rows[0], rows[2]);
  const Words b = shuffle<ZipQuads<1>>(rows[0], rows[2]);
  const Words c = shuffle<ZipQuads<0>>(rows[1], rows[3]);
  const Words d = shuffle<ZipQuads<1>>(rows[1], rows[3]);
  rows[0] = shuffle<ZipQuads<0>>(a, c);
  rows[1] = shuffle<ZipQuads<1>>(a, c);
  rows[2] = shuffle<ZipQuads<0>>(b, d);
  rows[3] = shuffle<ZipQuads<1>>(b, d);
}

/// Transposes 4 × 4 blocks of words, then the blocks.
SF_INLINE void transpose(Words (&rows)[lanes]) {
  SF_UNROLL for (int r = 0; r < lanes; r += 4) transpose_quads(rows + r);
  SF_UNROLL for (int distance = 4; distance < lanes; distance *= 2) {
    SF_UNROLL for (int r = 0; r < lanes; ++r) {
      if (r & distance) continue;
      const Words a = rows[r];
      rows[r] = shuffle<Unzip<0, 4>>(a, rows[r + distance]);
      rows[r + distance] = shuffle<Unzip<1, 4>>(a, rows[r + distance]);
    }
  }
}

/// `width` registers of whole rows, each `width` words long, transposed. Or back.
template <bool forwards, int width>
SF_INLINE void transpose_narrow(Words (&registers)[width]) {
  if constexpr (width == lanes) {
    transpose(registers);
  } else {
    SF_UNROLL for (int step = 1; step < width; step *= 2) {
      const int distance = forwards ? step : width / 2 / step;
      SF_UNROLL for (int r = 0; r < width; ++r) {
        if (r & distance) continue;
        const Words a = registers[r];
        const Words b = registers[r + distance];
        registers[r] = shuffle<Conditional<forwards, Unzip<0>, Zip<0>>>(a, b);
        registers[r + distance] = shuffle<Conditional<forwards, Unzip<1>, Zip<1>>>(a, b);
      }
    }
  }
}

/// Moves rows that start `from` lanes apart so that they start `to` lanes apart.
template <int from, int to>
struct Respace {
  static constexpr int at(int lane, int count) { return (lane / to * from + lane % to) % count; }
};

template <int from_bytes, int to_bytes>
SF_INLINE Words respace(Words rows) {
  constexpr int unit = (from_bytes | to_bytes) % 4 == 0 ? 4 : (from_bytes | to_bytes) % 2 ? 1 : 2;
  using V = Vector<Unsigned<unit>>;
  return Words(shuffle<Respace<from_bytes / unit, to_bytes / unit>>(V(rows), V(rows)));
}

/// How adjacent rows of `bytes` bytes share registers, once padded to a power of two of words.
template <int bytes>
struct PackedRows {
  static constexpr int words = ceil_divide(bytes, 4);
  static constexpr int width =
      lesser(lanes, words == 1 ? 1 : 2 << (31 - __builtin_clz(words - 1 | 1)));
  static constexpr int rows_per_register = lanes / width;
  static constexpr int register_stride = rows_per_register * bytes;
  static constexpr bool padded = rows_per_register > 1 && bytes != 4 * width;
};

/// `lanes` rows of `bytes` bytes that follow each other with no gap. It can prefetch as many bytes
/// from `ahead` on.
template <int bytes, bool prefetches = false>
SF_INLINE void load_packed_rows(Words* transposed, u64 address, u64 ahead = 0) {
  using Rows = PackedRows<bytes>;
  // Between the loads, these would make rows wider than a register 10% slower.
  SF_ROLLED for (int done = 0; prefetches && done < lanes * bytes; done += line_bytes)
      prefetch(ahead + done);
  SF_UNROLL for (int first = 0; first < Rows::words; first += lanes) {
    Words square[Rows::width];
    SF_UNROLL for (int r = 0; r < Rows::width; ++r) {
      const int offset = r * Rows::register_stride + 4 * first;
      const int left = lanes * bytes - offset;
      Words rows =
          left < vector_bytes ? read_first(address + offset, left) : read<Words>(address + offset);
      if constexpr (Rows::padded) rows = respace<bytes, 4 * Rows::width>(rows);
      square[r] = rows;
    }
    transpose_narrow<true>(square);
    SF_UNROLL for (int c = 0; c < Rows::width; ++c) {
      if (first + c < Rows::words) transposed[first + c] = square[c];
    }
  }
}

/// The same rows. A write may run into the next row, so a row's end goes before any row's start.
template <int bytes>
SF_INLINE void store_packed_rows(const Words* transposed, u64 address, WritePolicy policy) {
  using Rows = PackedRows<bytes>;
  SF_UNROLL for (int first = (Rows::words - 1) / lanes * lanes; first >= 0; first -= lanes) {
    Words square[Rows::width];
    SF_UNROLL for (int c = 0; c < Rows::width; ++c) square[c] =
        transposed[lesser(first + c, Rows::words - 1)];
    transpose_narrow<false>(square);
    SF_UNROLL for (int r = 0; r < Rows::width; ++r) {
      if constexpr (Rows::padded) square[r] = respace<4 * Rows::width, bytes>(square[r]);
      const int offset = r * Rows::register_stride + 4 * first;
      if constexpr (Rows::register_stride % vector_bytes == 0) {
        write(address + offset, square[r], policy);
      } else if (lanes * bytes - offset >= vector_bytes) {
        write(address + offset, square[r]);
      } else {
        write_first(address + offset, square[r], lanes * bytes - offset);
      }
    }
  }
}

/// `count` rows, `stride` bytes apart.
struct Rows {
  u64 address;
  i64 stride;
  int count;
};

/// Any rows. Lanes past the last row repeat it. Fills a whole number of `lanes` registers, and
/// can prefetch as many bytes from `ahead` on.
template <bool prefetches = false>
SF_OUTLINED void load_rows(Words* transposed, Rows rows, int bytes, u64 ahead = 0) {
  for (int done = 0; done < bytes; done += vector_bytes, transposed += lanes) {
    const int wanted = lesser(bytes - done, vector_bytes);
    Words square[lanes];
    u64 address = rows.address + done;
    SF_UNROLL for (int r = 0; r < lanes; ++r) {
#if SF_AVX512
      square[r] = read_first(address, wanted);
#else
      square[r] = wanted == vector_bytes ? read<Words>(address) : read_first(address, wanted);
#endif
      address += r + 1 < rows.count ? rows.stride : 0;
      if (prefetches) prefetch(ahead + done * lanes + r * wanted);
    }
    transpose(square);
    SF_UNROLL for (int c = 0; c < lanes; ++c) transposed[c] = square[c];
  }
}

/// Reads a whole number of `lanes` registers.
template <class = void>
SF_OUTLINED void store_rows(const Words* transposed, Rows rows, int bytes,
                            WritePolicy policy = {}) {
  for (int done = 0; done < bytes; done += vector_bytes, transposed += lanes) {
    const int wanted = lesser(bytes - done, vector_bytes);
    Words square[lanes];
    SF_UNROLL for (int c = 0; c < lanes; ++c) square[c] = transposed[c];
    transpose(square);
    SF_UNROLL for (int r = 0; r < lanes; ++r) {
      const u64 address = rows.address + done + r * rows.stride;
      if (r >= rows.count) break;
      if (wanted == vector_bytes) {
        write(address, square[r], policy);
      } else {
        write_first(address, square[r], wanted);
      }
    }
  }
}

/// The first byte of each word, as the byte shuffle of x86 numbers it.
struct WordStarts {
  static constexpr int at(int lane, int) { return lane % 4 * 4; }
};

/// The U at byte `offset` of each word.
template <class U>
SF_INLINE Value<U, lanes> part_of_words(Words words, unsigned offset) {
  if (offset + sizeof(U) == 4) return {{words >> 8 * offset}};
#if SF_AVX512 || SF_AVX2
  if (sizeof(U) == 1 && offset > 0) {  // up to 13% of a sum of short rows
    constexpr u32 zero_bytes = 0x80808000;
    const Words sources =
        pattern_vector<WordStarts, u32>(CountTo<lanes>::Type{}) + (zero_bytes + offset);
    asm("vpshufb %2, %1, %0" : "=v"(words) : "v"(words), "v"(sources));
    return {{words}};
  }
#endif
  return cast<U>(Value<u32, lanes>{{words >> 8 * offset}});
}

/// The T that each row has at byte `offset`, which is a multiple of its size.
template <class T>
SF_INLINE Value<T, lanes> read_transposed(const Words* transposed, unsigned offset) {
  const Words* words = transposed + offset / 4;
  if constexpr (sizeof(T) == 8) {
    SF_RETURN_PARTS(T, lanes, Vector<T>(shuffle<Zip<p>>(words[0], words[1])));
  } else if constexpr (sizeof(T) == 4) {
    return from_bits<T>(Value<u32, lanes>{{*words}});
  } else {
    return bit_cast<T>(part_of_words<Unsigned<sizeof(T)>>(*words, offset % 4));
  }
}

/// A type narrower than a word is added to its register, which must start as zero.
template <class T>
SF_INLINE void write_transposed(Words* transposed, unsigned offset, Value<T, lanes> value) {
  Words* words = transposed + offset / 4;
  auto bits = to_bits(value);
  if constexpr (sizeof(T) == 8) {
    words[0] = shuffle<Unzip<0>>(Words(bits.part[0]), Words(bits.part[1]));
    words[1] = shuffle<Unzip<1>>(Words(bits.part[0]), Words(bits.part[1]));
  } else if constexpr (sizeof(T) == 4) {
    *words = bits.part[0];
  } else {
    *words |= bits.part[0] << offset % 4 * 8;
  }
}

}  // namespace sf
