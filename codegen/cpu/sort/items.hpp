// Registers of what is sorted, and sorting networks over them.
//
// An *item* is a key's ordinal, and if `K` is 2, its position. Networks compare both, which makes
// them stable.
#pragma once

#include "codegen/cpu/primitives/memory.hpp"

namespace sf {

template <class U, int K>
struct Items {
  static constexpr int count = vector_bytes / sizeof(U);
  using V = Vector<U>;

  V word[K];

  static SF_INLINE V numbers() {
    return pattern_vector<InOrder, U>(typename CountTo<count>::Type{});
  }
  static SF_INLINE u32 first(i64 lanes) { return (1U << lesser<i64>(lanes, count)) - 1; }

  static SF_INLINE Items greatest() {
    return each([](int) SF_LAMBDA { return ~V{}; });
  }

  /// The lanes in which `a` is less than `b`.
  static SF_INLINE u32 below(V a, V b) { return bits(compare_parts<Relation::less, U>(a, b)); }

  template <class F>
  static SF_INLINE Items each(F f) {
    Items items;
    SF_UNROLL for (int k = 0; k < K; ++k) items.word[k] = f(k);
    return items;
  }

  /// A mask, as `bits` and `choose` take it.
  friend SF_INLINE auto operator<(Items a, Items b) {
    auto less = compare_parts<Relation::less, U>(a.word[0], b.word[0]);
    if constexpr (K == 1) {
      return less;
    } else {
#if SF_AVX512
      u16 ties = compare_parts<Relation::equal, U>(a.word[0], b.word[0]);
      u16 both;
      if constexpr (sizeof(U) == 4)
        asm("vpcmpltud %2, %1, %0%{%3%}" : "=k"(both) : "v"(a.word[1]), "v"(b.word[1]), "Yk"(ties));
      if constexpr (sizeof(U) == 8)
        asm("vpcmpltuq %2, %1, %0%{%3%}" : "=k"(both) : "v"(a.word[1]), "v"(b.word[1]), "Yk"(ties));
      asm("korw %1, %0, %0" : "+k"(both) : "k"(u16(less)));
      return both;
#else
      return less | ((a.word[0] == b.word[0]) & (a.word[1] < b.word[1]));
#endif
    }
  }

  template <class M>
  static SF_INLINE u32 bits(M mask) {
    if constexpr (sizeof(M) < vector_bytes) {
      return mask;
    } else if constexpr (sizeof(U) == 4) {
      return lane_bits_part(Vector<i32>(mask));
    } else {
      return lane_bits_part(shuffle<Unzip<0>>(Vector<i32>(mask), Vector<i32>{}));
    }
  }

  /// The mask with these bits.
  static SF_INLINE auto mask_of(u32 lanes) {
#if SF_AVX512
    return u16(lanes);
#else
    return ((V{} + 1) << numbers() & lanes) != 0;
#endif
  }

  template <class M>
  static SF_INLINE Items choose(M mask, Items a, Items b) {
    return each([&](int k) SF_LAMBDA {
#if SF_AVX512
      V chosen;
      if constexpr (sizeof(U) == 4)
        asm("vpblendmd %1, %2, %0%{%3%}"
            : "=v"(chosen)
            : "v"(a.word[k]), "v"(b.word[k]), "Yk"(u16(mask)));
      if constexpr (sizeof(U) == 8)
        asm("vpblendmq %1, %2, %0%{%3%}"
            : "=v"(chosen)
            : "v"(a.word[k]), "v"(b.word[k]), "Yk"(u16(mask)));
      return chosen;
#else
      return mask ? a.word[k] : b.word[k];
#endif
    });
  }

  /// Leaves the lesser of each lane in `a`.
  static SF_INLINE void order(Items& a, Items& b) {
    Items low;
    if constexpr (K == 1) {
      low.word[0] = a.word[0] < b.word[0] ? a.word[0] : b.word[0];
      b.word[0] = a.word[0] < b.word[0] ? b.word[0] : a.word[0];
    } else {
      const auto swaps = b < a;
      low = choose(swaps, b, a);
      b = choose(swaps, a, b);
    }
    a = low;
  }

  /// The greater of the two in the lanes of `upper`, and the lesser in the others.
  template <u32 upper>
  static SF_INLINE Items keep(Items own, Items other) {
#if SF_AVX512
    if constexpr (K == 1) {
      V kept = own.word[0] < other.word[0] ? own.word[0] : other.word[0];
      if constexpr (sizeof(U) == 4)
        asm("vpmaxud %1, %2, %0%{%3%}"
            : "+v"(kept)
            : "v"(own.word[0]), "v"(other.word[0]), "Yk"(u16(upper)));
      if constexpr (sizeof(U) == 8)
        asm("vpmaxuq %1, %2, %0%{%3%}"
            : "+v"(kept)
            : "v"(own.word[0]), "v"(other.word[0]), "Yk"(u16(upper)));
      return {{kept}};
    } else {
      u16 takes;
      asm("kxorw %1, %2, %0" : "=k"(takes) : "k"(other < own), "k"(u16(upper)));
      return choose(takes, other, own);
    }
#else
    return choose((other < own) ^ mask_of(upper), other, own);
#endif
  }

  template <class Pattern>
  static SF_INLINE Items mixed(Items a, Items b) {
    return each([&](int k) SF_LAMBDA { return shuffle<Pattern>(a.word[k], b.word[k]); });
  }

  /// The items of these lanes, moved to the front.
  SF_INLINE Items packed(u32 lanes) const {
#if SF_AVX512
    return each([&](int k) SF_LAMBDA {
      const auto all = Vector<Signed<sizeof(U)>>(word[k]);
      if constexpr (sizeof(U) == 4) return V(__builtin_ia32_compresssi512_mask(all, all, lanes));
      if constexpr (sizeof(U) == 8) return V(__builtin_ia32_compressdi512_mask(all, all, lanes));
    });
#else
    static constexpr Lists lists;
    const Words from = read<Words>(u64(lists.of[lanes]));
    return each([&](int k) SF_LAMBDA { return V(shuffle(Words(word[k]), Words(word[k]), from)); });
#endif
  }

 private:
  /// For each set of lanes, the 32-bit parts of those.
  struct Lists {
    constexpr Lists() {
      for (int set = 0; set < 1 << count; ++set) {
        for (int part = 0, next = 0; part < sf::lanes; ++part) {
          if (set >> part * count / sf::lanes & 1) of[set][next++] = part;
        }
      }
    }
    u32 of[1 << count][sf::lanes] = {};
  };
};

template <int bits>
struct FlipLanes {
  static constexpr int at(int lane, int) { return lane ^ bits; }
};

/// Batcher's bitonic network over R registers. Within it, place `lane * R + r` is in register `r`,
/// so that most exchanges move no lane. Several `ways` are sorted side by side, and fill each
/// other's waits.
template <class I, int R, int ways = 1>
struct Network {
  static SF_INLINE void sort(I (&items)[ways * R]) {
    merge<2>(items);
    // Each round moves a bit of the register's number into the lane's.
    SF_UNROLL for (int round = 1; round < R; round *= 2) {
      I zipped[ways * R];
      SF_UNROLL for (int r = 0; r < ways * R; r += 2) {
        const int low = r / R * R + r % R / 2;
        zipped[r] = I::template mixed<Zip<0>>(items[low], items[low + R / 2]);
        zipped[r + 1] = I::template mixed<Zip<1>>(items[low], items[low + R / 2]);
      }
      SF_UNROLL for (int r = 0; r < ways * R; ++r) items[r] = zipped[r];
    }
  }

 private:
  template <int size>
  static SF_INLINE void merge(I (&items)[ways * R]) {
    exchange<size - 1>(items);
    clean<size / 4>(items);
    if constexpr (size < R * I::count) merge<2 * size>(items);
  }

  template <int distance>
  static SF_INLINE void clean(I (&items)[ways * R]) {
    if constexpr (distance > 0) {
      exchange<distance>(items);
      clean<distance / 2>(items);
    }
  }

  /// The lanes that have the highest of these bits.
  static constexpr u32 upper_lanes(int bits) {
    u32 upper = 0;
    for (int lane = 0; lane < I::count; ++lane) upper |= u32((lane ^ bits) < lane) << lane;
    return upper;
  }

  /// Orders each place with the one that differs from it in these bits.
  template <int bits>
  static SF_INLINE void exchange(I (&items)[ways * R]) {
    SF_UNROLL for (int r = 0; r < ways * R; ++r) {
      const int other = r ^ (bits % R);
      if (other < r) continue;
      if constexpr (bits < R) {
        I::order(items[r], items[other]);
      } else {
        I own = items[r];
        const auto keep = [](I a, I b) SF_LAMBDA {
          return I::template keep<upper_lanes(bits / R)>(
              a, I::template mixed<FlipLanes<bits / R>>(b, b));
        };
        items[r] = keep(own, items[other]);
        if (other != r) items[other] = keep(items[other], own);
      }
    }
  }
};

}  // namespace sf
