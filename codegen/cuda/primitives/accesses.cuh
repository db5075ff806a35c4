// Finds an access's records, and moves several adjacent ones at a time.
#pragma once

#include "codegen/cuda/primitives/records.cuh"
// After the prelude, which defines SF_INLINE.
#include "codegen/common/kernels/problem.hpp"

namespace sf {

/// Hides how an address was made. The compiler otherwise repeats its 64-bit products for every
/// address that is derived from it.
SF_DEVICE u64 computed_once(u64 address) {
  asm("" : "+l"(address));
  return address;
}

/// From a segment's first record to that of the element `index`.
template <class Access, class Problem>
SF_DEVICE i64 element_offset(const Space<Problem>& space, u64 index) {
  const u64 stride = space.template element_stride<Access>();
  if constexpr (Problem::element_rank == 1) {
    return index * stride;
  } else {
    const u64 run = index / space.run_length();
    return space.template run_offset<Access>(run) + (index - run * space.run_length()) * stride;
  }
}

/// In a ragged or keyed stage. An access that is not generated may have an `address` of its own.
template <class Access, class Problem>
SF_DEVICE u64 element_address(const Space<Problem>& space, i64 position, i64 column) {
  if constexpr (requires { Access::address(space.words, position, column); }) {
    return Access::address(space.words, position, column);
  } else {
    return space.template address<Access>(0, column) + element_offset<Access>(space, position);
  }
}

/// Loads an input's members of `count` records, or stores an output's, at `address`,
/// `address + stride`, ... `step` describes `stride`. The access's alignment is that of `address`
/// if the step is `unit`, and otherwise that of every record.
template <class Access, int count = 1, Step step = Step::unit, class Address, class Record,
          class Memory = Global>
SF_DEVICE void transfer(Address address, Record* records, i64 stride = 0, Memory memory = {}) {
  constexpr bool stores = Access::role == Role::output;
  // The planner has aligned these vectors for an origin of 0.
  if constexpr (count > 1 && step == Step::unit && requires { Access::from_origin; }) {
    if (address % Access::alignment != 0)
      return transfer<Access, count, Step::other>(address, records, Access::bytes, memory);
  }
  if constexpr (Access::role == Role::induction) {
    SF_UNROLL for (int i = 0; i < count; ++i) {
      const u64 value = address + i * u64(stride);
      Access::fields([&](auto field, auto& member) { member = i64(value + field.offset); },
                     records[i]);
    }
  } else if constexpr (count > 1 && (stores ? step != Step::unit : step == Step::other)) {
    SF_UNROLL for (int i = 0; i < count; ++i)
        transfer<Access>(address + i * stride, records + i, 0, memory);
  } else if constexpr (count == 1 && Access::alignment >= Access::bytes &&
                       requires { typename Access::Scalar; }) {
    // Doing without `Packed` saves NVRTC some milliseconds per access.
    if constexpr (stores) {
      memory.write(address, Access::scalar(*records));
    } else {
      Access::scalar(*records) = memory.template read<typename Access::Scalar>(address);
    }
  } else {
    constexpr int spacing = step == Step::unit ? Access::bytes : 0;
    Packed<Access::bytes + (count - 1) * spacing, Access::alignment> packed{};
    if constexpr (!stores) packed.load(memory, address);
    SF_UNROLL for (int i = 0; i < count; ++i) {
      Access::fields(
          [&]<class T, int offset>(Field<T, offset>, auto& member) {
            if constexpr (stores) {
              packed.put(i * spacing + offset, T(member));
            } else {
              member = packed.template get<T>(i * spacing + offset);
            }
          },
          records[i]);
    }
    if constexpr (stores) packed.store(memory, address);
  }
}

}  // namespace sf
