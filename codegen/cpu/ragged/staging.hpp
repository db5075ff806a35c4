// A batch's items in the workspace, as a structure of arrays. Each 32-bit word of a value has a
// *staging array* of its own, indexed by position in the batch.
#pragma once

#include "codegen/cpu/primitives/transpose.hpp"
#include "codegen/cpu/ragged/arguments.hpp"

namespace sf {

/// A lane takes this many values at a time: 16 bytes of each array.
inline constexpr int quad = 4;

/// Holds the 16 bytes at `address(i)` for every fourth lane i, from lane `first` on. The
/// portable form makes short segments take over twice as long.
template <class Address>
SF_INLINE Words load_quads(int first, Address address) {
  struct Bytes {
    u8 bytes[16];
  };
  const auto bytes = [&](int q) SF_LAMBDA -> const Bytes& {
    return *reinterpret_cast<const Bytes*>(address(quad * q + first));
  };
#if SF_AVX512
  Words words;
  asm("vbroadcasti32x4 %1, %0" : "=v"(words) : "m"(bytes(0)));
  asm("vinserti32x4 $1, %1, %0, %0" : "+v"(words) : "m"(bytes(1)));
  asm("vinserti32x4 $2, %1, %0, %0" : "+v"(words) : "m"(bytes(2)));
  asm("vinserti32x4 $3, %1, %0, %0" : "+v"(words) : "m"(bytes(3)));
  return words;
#elif SF_AVX2
  Words words;
  asm("vbroadcasti128 %1, %0" : "=x"(words) : "m"(bytes(0)));
  asm("vinserti128 $1, %1, %0, %0" : "+x"(words) : "m"(bytes(1)));
  return words;
#else
  Bytes all[lanes / quad];
  for (int q = 0; q < lanes / quad; ++q) all[q] = bytes(q);
  return read<Words>(u64(all));
#endif
}

/// The one or two arrays of a value.
struct StagingArray {
  static constexpr int bytes = staging_registers * vector_bytes;

  u64 address;

  template <class T>
  SF_INLINE void put(u64 position, const Value<T, lanes>& value) const {
    Words words[2] = {};
    if constexpr (is_same<T, bool>) {
      words[0] = to_numbers(value).part[0];
    } else {
      write_transposed(words, 0, value);
    }
    write(address + 4 * position, words[0]);
    if constexpr (sizeof(T) == 8) write(address + bytes + 4 * position, words[1]);
  }

  template <class T>
  SF_INLINE void get(u64 position, Value<T, lanes>& value) const {
    const u64 first = address + 4 * position;
    value = from_words<T>(read<Words>(first), read<Words>(first + (sizeof(T) == 8 ? bytes : 0)));
  }

  /// Gives each lane i four consecutive values, from `done` past the low half of `begins[i]`.
  template <class T, class... Others>
  SF_INLINE void get_quads(const i32* begins, int done, Value<T, lanes>& first,
                           Others&... others) const {
    constexpr int parts = Value<T, lanes>::parts;
    Words words[parts][quad];
    SF_UNROLL for (int p = 0; p < parts; ++p) {
      const u64 base = address + p * bytes + 4 * done;
      SF_UNROLL for (int r = 0; r < quad; ++r) {
        words[p][r] = load_quads(r, [&](int i) SF_LAMBDA {
          u64 position = read<u16>(u64(begins + i));
          asm("" : "+r"(position));  // or GCC may load it through a mask register
          return base + 4 * position;
        });
      }
      transpose_quads(words[p]);
    }
    int k = 0;
    first = from_words<T>(words[0][0], words[parts - 1][0]);
    ((++k, others = from_words<T>(words[0][k], words[parts - 1][k])), ...);
  }

 private:
  template <class T>
  static SF_INLINE Value<T, lanes> from_words(Words low, Words high) {
    const Words words[] = {low, high};
    if constexpr (is_same<T, bool>) {
      return is_nonzero(read_transposed<u32>(words, 0));
    } else {
      return read_transposed<T>(words, 0);
    }
  }
};

}  // namespace sf
