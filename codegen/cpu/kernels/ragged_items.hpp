// The mapped items of a batch of ragged segments, and the two ways to fold them.
#pragma once

#include "codegen/cpu/kernels/ragged_tiles.hpp"

namespace sf {

inline constexpr int batch_elements = batch_vectors * lanes;
static_assert(batch_vectors <= max_chunk);

/// A lane takes this many items at a time: 16 bytes of each plane.
inline constexpr int quad = 4;

/// Prefetches the next batch a little at a time, so that memory stays busy while this one folds.
template <class Problem>
struct Lookahead {
  Column<Problem> column;
  i64 position;
  i64 limit;

  SF_INLINE void advance(int elements) {
    SF_UNROLL for (int done = 0; done < elements; done += lanes) {
      column.template prefetch_inputs<PhaseOf<Problem, 0>, lanes>(position + done);
    }
    position = lesser(position + elements, limit);
  }
};

/// Register r holds the 16 bytes at `address(i)` for every fourth lane i, from lane r on.
template <class Address>
SF_INLINE Words load_quads(int r, Address address) {
  struct Bytes {
    u8 bytes[16];
  };
  const auto bytes = [&](int group) -> const Bytes& {
    return *reinterpret_cast<const Bytes*>(address(quad * group + r));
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
  for (int group = 0; group < lanes / quad; ++group) all[group] = bytes(group);
  return read<Words>(u64(all));
#endif
}

/// Each 32-bit word of an item has a *plane* of its own, indexed by position in the batch. Folds
/// read past a segment's end, where they find other items or none, and discard what that gives.
template <class Problem, class Phase>
class Items {
 public:
  using Item = typename Phase::template Item<lanes>;
  using State = typename Phase::template State<lanes>;
  using Numbers = Value<i32, lanes>;

  SF_INLINE Items(const typename Problem::Context& context, void* memory)
      : context_(context), memory_(u64(memory)) {}

  SF_INLINE void put(int position, const Item& item) const {
    each_member(item, [&]<class T>(int plane, const Value<T, lanes>& value) {
      Words words[2] = {};
      if constexpr (is_same<T, bool>) {
        words[0] = to_numbers(value).part[0];
      } else {
        write_column(words, 0, value);
      }
      write(address(plane, position), words[0]);
      if constexpr (sizeof(T) == 8) write(address(plane + 1, position), words[1]);
    });
  }

  /// Lane i folds `lengths[i]` items in order, from the position in the low half of `begins[i]`.
  /// None is above `longest`. `firsts` are their indices within their segments.
  template <int longest>
  SF_INLINE State fold_by_lane(const i32* begins, Numbers lengths, Value<i64, lanes> firsts,
                               Lookahead<Problem>& lookahead) const {
    typename Phase::template Local<lanes> local;
    int done = 0;
    SF_ROLLED do {
      lookahead.advance(2 * lanes);
      Item items[quad];
      get_quads(items, begins, done);
      SF_UNROLL for (int k = 0; k < quad; ++k) {
        const Numbers offset = uniform<lanes>(done + k);
        if (k == 0 && done == 0) {
          local = Phase::template start<lanes>(context_, items[0]);
        } else {
          local = select(less(offset, lengths),
                         Phase::template step<lanes>(context_, local, items[k], offset), local);
        }
      }
      done += quad;
    }
    while (longest > quad && any(less(uniform<lanes>(done), lengths)))
      ;
    return close(local, lengths, firsts);
  }

  /// All lanes share one segment's items. They are still to be combined, in order.
  SF_INLINE State fold_together(int begin, int length, i64 first,
                                Lookahead<Problem>& lookahead) const {
    const Numbers lane = lane_numbers<lanes>();
    if constexpr (Phase::commutative) {
      auto local = Phase::template start<lanes>(context_, get(begin));
      int done = lanes;
      for (; done + lanes <= length; done += lanes) {
        lookahead.advance(lanes);
        local =
            Phase::template step<lanes>(context_, local, get(begin + done), uniform<lanes>(done));
      }
      local = select(
          less(lane, uniform<lanes>(length - done)),
          Phase::template step<lanes>(context_, local, get(begin + done), uniform<lanes>(done)),
          local);
      const Numbers counts = shift_right(subtract(uniform<lanes>(length + lanes - 1), lane),
                                         uniform<lanes>(__builtin_ctz(lanes)));
      return close(local, counts, add(uniform<lanes>(first), cast<i64>(lane)));
    } else {
      const Numbers share = uniform<lanes>(ceil_divide(length, quad * lanes) * quad);
      const Numbers skipped = minimum(multiply(lane, share), uniform<lanes>(length));
      const Numbers begins = add(uniform<lanes>(begin), skipped);
      return fold_by_lane<max_chunk>(reinterpret_cast<const i32*>(&begins),
                                     minimum(share, subtract(uniform<lanes>(length), skipped)),
                                     add(uniform<lanes>(first), cast<i64>(skipped)), lookahead);
    }
  }

 private:
  static constexpr int plane_bytes = 4 * (batch_elements + max_chunk + lanes);

  SF_INLINE u64 address(int plane, u64 position) const {
    return memory_ + plane * plane_bytes + 4 * position;
  }

  /// Calls `f(first plane, member)`.
  template <class Record, class F>
  static SF_INLINE void each_member(Record& item, F f) {
    int plane = 0;
    Item::each(
        [&](auto& value) {
          f(plane, value);
          plane += sizeof(value) == 2 * vector_bytes ? 2 : 1;
        },
        item);
  }

  template <class T>
  static SF_INLINE void set(Value<T, lanes>& value, Words low, Words high) {
    const Words words[] = {low, high};
    if constexpr (is_same<T, bool>) {
      value = is_nonzero(read_column<u32>(words, 0));
    } else {
      value = read_column<T>(words, 0);
    }
  }

  SF_INLINE Item get(int position) const {
    Item item;
    each_member(item, [&](int plane, auto& value) {
      set(value, read<Words>(address(plane, position)), read<Words>(address(plane + 1, position)));
    });
    return item;
  }

  SF_INLINE void get_quads(Item (&items)[quad], const i32* begins, int done) const {
    int plane = 0;
    Item::each(
        [&]<class T>(Value<T, lanes>& first, auto&... others) {
          constexpr int parts = Value<T, lanes>::parts;
          Words words[parts][quad];
          SF_UNROLL for (int p = 0; p < parts; ++p, ++plane) {
            const u64 base = address(plane, done);
            SF_UNROLL for (int r = 0; r < quad; ++r) {
              words[p][r] =
                  load_quads(r, [&](int i) { return base + 4 * u64(read<u16>(u64(begins + i))); });
            }
            transpose_quads(words[p]);
          }
          int k = 0;
          set(first, words[0][0], words[parts - 1][0]);
          ((++k, set(others, words[0][k], words[parts - 1][k])), ...);
        },
        items[0], items[1], items[2], items[3]);
  }

  template <class Local>
  SF_INLINE State close(const Local& local, Numbers counts, Value<i64, lanes> firsts) const {
    return select(is_nonzero(counts), Phase::template close<lanes>(context_, local, counts, firsts),
                  Phase::template identity<lanes>(context_));
  }

  const typename Problem::Context& context_;
  u64 memory_;
};

}  // namespace sf
