// Moves whole records, such as a phase's `State`, between lanes and through memory.
#pragma once

#include "codegen/cuda/kernels/scalar.cuh"

namespace sf {

// The ways to memory, as values that templates take.

struct Global {
  template <class T>
  SF_DEVICE void write(u64 address, const T& value) const {
    store(address, value);
  }
};
/// For inputs of which one instruction reads whole sectors, once.
struct Streaming : Global {
  template <class T>
  SF_DEVICE T read(u64 address) const {
    return load_streaming<T>(address);
  }
};
/// For every other input.
struct Cached : Global {
  template <class T>
  SF_DEVICE T read(u64 address) const {
    return load_cached<T>(address);
  }
};
/// For what this launch writes.
struct Coherent : Global {
  template <class T>
  SF_DEVICE T read(u64 address) const {
    return load_coherent<T>(address);
  }
};
struct Shared {
  template <class T>
  SF_DEVICE T read(u32 offset) const {
    return load_shared<T>(offset);
  }
  template <class T>
  SF_DEVICE void write(u32 offset, const T& value) const {
    store_shared(offset, value);
  }
};

/// Hides how an address was made. The compiler otherwise repeats its 64-bit products for every
/// address that is derived from it.
SF_DEVICE u64 computed_once(u64 address) {
  asm("" : "+l"(address));
  return address;
}

template <class T, int count>
struct Several {
  T at[count];
};

/// The largest power of two that divides `bytes`, up to `limit`.
SF_DEVICE constexpr int alignment_of(int bytes, int limit = 16) {
  return (bytes | limit) & -(bytes | limit);
}

/// A record's size in shared or scratch memory, where it needs `alignment_of` that size.
template <class Record>
inline constexpr int record_bytes = (sizeof(Record) + 3) / 4 * 4;
template <IsInArena Record>
inline constexpr int record_bytes<Record> = (decltype(Record::rows)::bytes + 3) / 4 * 4;

namespace detail {

/// A record as pieces of `width` bytes.
template <class Record, int width = alignment_of(record_bytes<Record>)>
struct Pieces {
  using Piece = Several<u32, width / 4>;
  static constexpr int count = record_bytes<Record> / width;
  static constexpr int unroll = is_bulky<Record> ? 1 : count;

  Piece at[count];
};

}  // namespace detail

template <class Record, class Memory, class Address>
SF_DEVICE Record load_record(Memory memory, Address address) {
  using Pieces = detail::Pieces<Record>;
  using Piece = typename Pieces::Piece;
  if constexpr (IsInArena<Record>) {
    Record record;
    SF_NO_UNROLL for (int i = 0; i < record_bytes<Record> / 4; ++i)
        record.rows.set_word(i, memory.template read<u32>(address + 4 * i));
    return record;
  } else if constexpr (sizeof(Record) == sizeof(Piece)) {
    return memory.template read<Record>(address);
  } else {
    Pieces pieces;
    SF_UNROLL_BY(Pieces::unroll)
    for (int i = 0; i < Pieces::count; ++i)
      pieces.at[i] = memory.template read<Piece>(address + i * int(sizeof(Piece)));
    Record record;
    memcpy(&record, &pieces, sizeof(Record));
    return record;
  }
}

template <class Record, class Memory, class Address>
SF_DEVICE void store_record(Memory memory, Address address, const Record& record) {
  using Pieces = detail::Pieces<Record>;
  using Piece = typename Pieces::Piece;
  if constexpr (IsInArena<Record>) {
    SF_NO_UNROLL for (int i = 0; i < record_bytes<Record> / 4; ++i)
        memory.write(address + 4 * i, record.rows.word(i));
  } else if constexpr (sizeof(Record) == sizeof(Piece)) {
    memory.write(address, record);
  } else {
    Pieces pieces;
    pieces.at[Pieces::count - 1] = {};
    memcpy(&pieces, &record, sizeof(Record));
    SF_UNROLL_BY(Pieces::unroll)
    for (int i = 0; i < Pieces::count; ++i)
      memory.write(address + i * int(sizeof(Piece)), pieces.at[i]);
  }
}

/// Does not branch: the assembler would move the loads behind `value` into the branch, where each
/// waits for the one before.
template <class Record>
SF_DEVICE void assign_if(bool condition, Record& record, Record value) {
  if constexpr (is_bulky<Record>) {
    if (condition) record = value;
  } else {
    Record::each([&](auto& own, auto& other) { own = select(condition, other, own); }, record,
                 value);
  }
}

}  // namespace sf
