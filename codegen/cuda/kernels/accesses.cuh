// Loads and stores an access's records, several adjacent ones at a time, by the widest accesses.
#pragma once

#include "codegen/cuda/kernels/records.cuh"
// After the prelude, which defines SF_INLINE.
#include "codegen/common/kernels/problem.hpp"

namespace sf {
namespace detail {

/// The bytes of some adjacent records, in registers.
template <int bytes, int alignment>
struct Block {
  static constexpr int width = alignment_of(bytes, alignment);
  static constexpr int unit_bytes = width < 4 ? width : 4;
  static constexpr int units_per_piece = width / unit_bytes;
  static constexpr int piece_count = bytes / width;
  using Unit = Unsigned<unit_bytes>;
  using Piece = Several<Unit, units_per_piece>;

  Piece pieces[piece_count];

  template <class T>
  SF_DEVICE T get(int offset) const {
    using Bits = Unsigned<sizeof(T)>;
    Bits bits = 0;
    SF_UNROLL for (int i = 0; i < int(sizeof(T)); i += unit_bytes) {
      const Unit unit = pieces[(offset + i) / width].at[(offset + i) % width / unit_bytes];
      bits |= Bits(Bits(unit >> 8 * (offset % unit_bytes)) << 8 * i);
    }
    return constant<T>(bits);
  }

  /// The bytes must be zero before.
  template <class T>
  SF_DEVICE void put(int offset, T value) {
    const auto bits = bit_cast<Unsigned<sizeof(T)>>(value);
    SF_UNROLL for (int i = 0; i < int(sizeof(T)); i += unit_bytes) {
      Unit& unit = pieces[(offset + i) / width].at[(offset + i) % width / unit_bytes];
      unit |= Unit(Unit(bits >> 8 * i) << 8 * (offset % unit_bytes));
    }
  }
};

}  // namespace detail

/// Fills this access's members of `count` records, from those at `address`, `address + stride`, ...
/// `step` describes `stride`. `alignment` is that of `address` if the step is `unit`, and
/// otherwise that of every record.
template <class Access, int count, Step step, int alignment, class Memory, class Address,
          class Record>
SF_DEVICE void load_records(Memory memory, Address address, i64 stride, Record* records) {
  if constexpr (Access::role == Role::induction) {
    SF_UNROLL for (int i = 0; i < count; ++i) {
      const u64 value = address + i * u64(stride);
      Access::fields([&](auto field, auto& member) { member = i64(value + field.offset); },
                     records[i]);
    }
  } else if constexpr (step == Step::other) {
    SF_UNROLL for (int i = 0; i < count; ++i) {
      load_records<Access, 1, Step::unit, alignment>(memory, address + i * stride, 0, records + i);
    }
  } else {
    constexpr int spacing = step == Step::unit ? Access::bytes : 0;
    using Block = detail::Block<Access::bytes + (count - 1) * spacing, alignment>;
    Block block;
    SF_UNROLL for (int i = 0; i < Block::piece_count; ++i) {
      block.pieces[i] = memory.template read<typename Block::Piece>(address + i * Block::width);
    }
    SF_UNROLL for (int i = 0; i < count; ++i) {
      Access::fields(
          [&](auto field, auto& member) {
            member = block.template get<typename decltype(field)::Type>(i * spacing + field.offset);
          },
          records[i]);
    }
  }
}

/// The reverse of `load_records`.
template <class Access, int count, Step step, int alignment, class Memory, class Address,
          class Record>
SF_DEVICE void store_records(Memory memory, Address address, i64 stride, Record* records) {
  if constexpr (step != Step::unit) {
    SF_UNROLL for (int i = 0; i < count; ++i) {
      store_records<Access, 1, Step::unit, alignment>(memory, address + i * stride, 0, records + i);
    }
  } else {
    using Block = detail::Block<count * Access::bytes, alignment>;
    Block block{};
    SF_UNROLL for (int i = 0; i < count; ++i) {
      Access::fields(
          [&](auto field, auto& member) {
            block.put(i * Access::bytes + field.offset, typename decltype(field)::Type(member));
          },
          records[i]);
    }
    SF_UNROLL for (int i = 0; i < Block::piece_count; ++i) {
      memory.write(address + i * Block::width, block.pieces[i]);
    }
  }
}

/// Loads an input or stores an output, with the access's own `alignment`.
template <class Access, int count, Step step, class Memory, class Address, class Record>
SF_DEVICE void transfer_records(Memory memory, Address address, i64 stride, Record* records) {
  if constexpr (Access::role == Role::output) {
    store_records<Access, count, step, Access::alignment>(memory, address, stride, records);
  } else {
    load_records<Access, count, step, Access::alignment>(memory, address, stride, records);
  }
}

/// Whether a record is one value that one instruction moves. That needs no `Block`, which saves
/// NVRTC some milliseconds per access.
template <class Access>
concept OneAccess = requires {
  typename Access::Scalar;
}
&&Access::alignment >= Access::bytes;

/// One record anywhere in an access whose `alignment` holds at the start of a vector.
template <class Access, class Record>
SF_DEVICE void load_one(u64 address, Record& record) {
  if constexpr (!OneAccess<Access>) {
    load_records<Access, 1, Step::unit, Access::alignment>(Cached{}, address, 0, &record);
  } else if constexpr (Access::role == Role::induction) {
    Access::scalar(record) = i64(address);
  } else {
    Access::scalar(record) = load_cached<typename Access::Scalar>(address);
  }
}
template <class Access, class Record>
SF_DEVICE void store_one(u64 address, Record& record) {
  if constexpr (OneAccess<Access>) {
    store(address, Access::scalar(record));
  } else {
    store_records<Access, 1, Step::unit, Access::alignment>(Global{}, address, 0, &record);
  }
}

/// How to read vectors of `count` records where neighbouring lanes take neighbouring vectors: past
/// L1 if one instruction takes all of a vector, and no other segment reads it.
template <class Access, int count, Step along, Step across>
using CoalescedMemory =
    Conditional<along == Step::unit && across != Step::none &&
                    alignment_of(count* Access::bytes, Access::alignment) == count * Access::bytes,
                Streaming, Cached>;

}  // namespace sf
