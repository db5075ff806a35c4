// Loads and stores of registers and values. None touches a byte that it was not asked for.
#pragma once

#include "codegen/cpu/primitives/casts.hpp"

namespace sf {

inline constexpr int line_bytes = 64;

template <class T>
SF_INLINE T read(u64 address) {
  T value;
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof(T));
  return value;
}

template <class T>
SF_INLINE void write(u64 address, T value) {
  __builtin_memcpy(reinterpret_cast<void*>(address), &value, sizeof(T));
}

/// A hint, which may name any address.
SF_INLINE void prefetch(u64 address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  asm volatile("");  // or GCC drops the calls of any function that only prefetches
}

struct RegisterBytes {
  u8 bytes[vector_bytes];
};

/// The first `bytes` bytes, from 1 to a whole register, and zeros after them.
SF_INLINE Words read_first(u64 address, int bytes) {
  Words words{};
#if SF_AVX512
  asm("vmovdqu8 %1, %0%{%2%}%{z%}"
      : "=v"(words)
      : "m"(*reinterpret_cast<const RegisterBytes*>(address)), "Yk"(~0ULL >> (64 - bytes)));
#else
#if SF_AVX2
  if (bytes % 4 == 0) {
    asm("vpmaskmovd %1, %2, %0"
        : "=x"(words)
        : "m"(*reinterpret_cast<const RegisterBytes*>(address)),
          "x"(first_lanes<lanes>(bytes / 4).part[0]));
    return words;
  }
#endif
  RegisterBytes copy{};
  __builtin_memcpy(&copy, reinterpret_cast<const void*>(address), bytes);
  words = bits_as<Words>(copy);
#endif
  return words;
}

SF_INLINE void write_first(u64 address, Words words, int bytes) {
#if SF_AVX512
  asm("vmovdqu8 %1, %0%{%2%}"
      : "+m"(*reinterpret_cast<RegisterBytes*>(address))
      : "v"(words), "Yk"(~0ULL >> (64 - bytes)));
#else
#if SF_AVX2
  if (bytes % 4 == 0) {
    asm("vpmaskmovd %1, %2, %0"
        : "+m"(*reinterpret_cast<RegisterBytes*>(address))
        : "x"(words), "x"(first_lanes<lanes>(bytes / 4).part[0]));
    return;
  }
#endif
  auto copy = bits_as<RegisterBytes>(words);
  __builtin_memcpy(reinterpret_cast<void*>(address), &copy, bytes);
#endif
}

/// Whether whole, aligned registers bypass the cache when they are written. That saves reading the
/// lines first, and pays for outputs too large to stay there. See `finish_writes`.
struct WritePolicy {
  /// An address bypasses the cache if it has none of these bits.
  u64 cached_bits = ~0ULL;

  SF_INLINE bool bypasses() const { return cached_bits != ~0ULL; }
};

SF_INLINE void write(u64 address, Words words, [[maybe_unused]] WritePolicy policy) {
#if SF_AVX512 || SF_AVX2
  if ((address & policy.cached_bits) == 0) {
    asm("vmovntdq %1, %0" : "=m"(*reinterpret_cast<RegisterBytes*>(address)) : "v"(words));
    return;
  }
#endif
  write(address, words);
}

/// Orders writes that bypassed the cache before whatever tells other threads that a task is done.
SF_INLINE void finish_writes([[maybe_unused]] WritePolicy policy) {
#if SF_AVX512 || SF_AVX2
  if (policy.bypasses()) asm volatile("sfence" ::: "memory");
#endif
}

/// A count of lanes that is known to be all of them. Other counts are an `int` from 1 to W.
template <int W>
struct Whole {
  SF_INLINE constexpr operator int() const { return W; }
};

/// `count` adjacent values of an unsigned type. The other lanes repeat the last.
template <class T, class Count>
SF_INLINE Value<T, lanes> load_adjacent(u64 address, Count count) {
  using Native = typename Value<T, lanes>::Native;
  constexpr int last = Value<T, lanes>::parts - 1;
  if constexpr (is_same<Count, int>) {
    if (count == lanes) return load_adjacent<T>(address, Whole<lanes>{});
    const int bytes = count * sizeof(T);
    const Words low = read_first(address, lesser(bytes, vector_bytes));
    Value<T, lanes> value;
    if constexpr (sizeof(T) < 4) {
      value = unpack_lanes<T>(read<Vector<T, lanes>>(u64(&low)));
    } else {
      value.part[0] = value.part[last] = Native(low);
      if (last > 0 && bytes > vector_bytes) {
        value.part[last] = Native(read_first(address + vector_bytes, bytes - vector_bytes));
      }
    }
    return select(first_lanes<lanes>(count), value,
                  uniform<lanes>(read<T>(address + bytes - sizeof(T))));
  } else if constexpr (sizeof(T) < 4) {
    return unpack_lanes<T>(read<Vector<T, lanes>>(address));
  } else {
    SF_RETURN_PARTS(T, lanes, read<Native>(address + p * vector_bytes));
  }
}

template <class T, int first, int... index>
SF_INLINE Vector<Lane<T>> read_spaced(u64 address, i64 stride, int last, Indices<index...>) {
  return Vector<Lane<T>>{read<T>(address + lesser(first + index, last) * stride)...};
}

/// The same for values `stride` bytes apart. Scalar loads
/// measured faster than a gather instruction.
template <class T>
SF_INLINE Value<T, lanes> load_spaced(u64 address, i64 stride, int count) {
  constexpr int size = lanes / Value<T, lanes>::parts;
  SF_RETURN_PARTS(
      T, lanes,
      read_spaced<T, p * size>(address, stride, count - 1, typename CountTo<size>::Type{}));
}

template <class T, class Count>
SF_INLINE void store_adjacent(u64 address, Value<T, lanes> value, Count count, WritePolicy policy) {
  if constexpr (is_same<Count, int>) {
    if (count == lanes) return store_adjacent(address, value, Whole<lanes>{}, policy);
    const int bytes = count * sizeof(T);
    Words low = Words(value.part[0]);
    if constexpr (sizeof(T) < 4) write(u64(&low), pack_lanes(value));
    write_first(address, low, lesser(bytes, vector_bytes));
    if constexpr (sizeof(T) == 8) {
      if (bytes > vector_bytes) {
        write_first(address + vector_bytes, Words(value.part[1]), bytes - vector_bytes);
      }
    }
  } else if constexpr (sizeof(T) < 4) {
    write(address, pack_lanes(value));
  } else {
    write(address, Words(value.part[0]), policy);
    if constexpr (sizeof(T) == 8) write(address + vector_bytes, Words(value.part[1]), policy);
  }
}

/// The value whose bytes in memory are `bits`, and back.
template <class T, class U, int W>
SF_INLINE Value<T, W> from_bits(Value<U, W> bits) {
  return bit_cast<T>(cast<Unsigned<sizeof(T)>>(bits));
}
template <class T, int W>
SF_INLINE auto to_bits(Value<T, W> value) {
  return bit_cast<Unsigned<sizeof(T)>>(value);
}

}  // namespace sf
