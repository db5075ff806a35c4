// Moves whole records, such as a phase's `State`, through memory.
#pragma once

#include "codegen/cuda/primitives/scalar.cuh"

namespace sf {

// The memory spaces, as values that templates take.

/// It reads only what this launch does not write.
struct Global {
  template <class T>
  SF_DEVICE T read(u64 address) const {
    return load_cached<T>(address);
  }
  template <class T>
  SF_DEVICE void write(u64 address, const T& value) const {
    store(address, value);
  }
};
/// For what this launch writes.
struct Coherent {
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

template <class T, int count>
struct Several {
  T at[count];
};

/// The largest power of two that divides `bytes`, up to `limit`.
SF_DEVICE constexpr int alignment_of(int bytes, int limit = vector_bytes) {
  return (bytes | limit) & -(bytes | limit);
}

/// Adjacent bytes in registers, which move by the widest accesses that their alignment allows.
template <int bytes, int alignment = vector_bytes, bool in_loop = false>
struct Packed {
  static constexpr int width = alignment_of(bytes, alignment);
  static constexpr int count = bytes / width;
  static constexpr int unit_bytes = width < 4 ? width : 4;
  using Unit = Unsigned<unit_bytes>;
  using Vector = Several<Unit, width / unit_bytes>;

  Vector vectors[count];

  template <class Memory, class Address>
  SF_DEVICE void load(Memory memory, Address address) {
    SF_UNROLL_BY(in_loop ? 1 : count)
    for (int i = 0; i < count; ++i) vectors[i] = memory.template read<Vector>(address + i * width);
  }
  template <class Memory, class Address>
  SF_DEVICE void store(Memory memory, Address address) const {
    SF_UNROLL_BY(in_loop ? 1 : count)
    for (int i = 0; i < count; ++i) memory.write(address + i * width, vectors[i]);
  }

  template <class T>
  SF_DEVICE T get(int offset) const {
    using Bits = Unsigned<sizeof(T)>;
    Bits bits = 0;
    SF_UNROLL for (int i = 0; i < int(sizeof(T)); i += unit_bytes) {
      const Unit unit = vectors[(offset + i) / width].at[(offset + i) % width / unit_bytes];
      bits |= Bits(Bits(unit >> 8 * (offset % unit_bytes)) << 8 * i);
    }
    return constant<T>(bits);
  }

  /// The bytes must be zero before.
  template <class T>
  SF_DEVICE void put(int offset, T value) {
    const auto bits = bit_cast<Unsigned<sizeof(T)>>(value);
    SF_UNROLL for (int i = 0; i < int(sizeof(T)); i += unit_bytes) {
      Unit& unit = vectors[(offset + i) / width].at[(offset + i) % width / unit_bytes];
      unit |= Unit(Unit(bits >> 8 * i) << 8 * (offset % unit_bytes));
    }
  }
};

/// A record's size in shared or scratch memory, where it needs `alignment_of` that size.
template <class Record>
inline constexpr int record_bytes = stored_bytes(sizeof(Record));
template <IsInArena Record>
inline constexpr int record_bytes<Record> = stored_bytes(decltype(Record::rows)::bytes);

template <class Record, class Memory, class Address>
SF_DEVICE Record load_record(Memory memory, Address address) {
  Record record;
  if constexpr (IsInArena<Record>) {
    SF_NO_UNROLL for (int i = 0; i < record_bytes<Record> / 4; ++i)
        record.rows.set_word(i, memory.template read<u32>(address + 4 * i));
  } else {
    Packed<record_bytes<Record>, vector_bytes, is_bulky<Record>> packed;
    packed.load(memory, address);
    memcpy(&record, &packed, sizeof(Record));
  }
  return record;
}

template <class Record, class Memory, class Address>
SF_DEVICE void store_record(Memory memory, Address address, const Record& record) {
  if constexpr (IsInArena<Record>) {
    SF_NO_UNROLL for (int i = 0; i < record_bytes<Record> / 4; ++i)
        memory.write(address + 4 * i, record.rows.word(i));
  } else {
    Packed<record_bytes<Record>, vector_bytes, is_bulky<Record>> packed;
    packed.vectors[packed.count - 1] = {};
    memcpy(&packed, &record, sizeof(Record));
    packed.store(memory, address);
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
