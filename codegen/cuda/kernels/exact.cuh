// Applies an exact `Operator` to a cell of memory that starts as zero, with atomics.
#pragma once

#include "codegen/cuda/kernels/accesses.cuh"

namespace sf {

/// A cell holds an integer or bool T, encoded so that zero bits stand for the operator's identity.
/// T may be a float where the operator is `add` and any order will do.
template <Operator op, class T>
struct Cell {
  using Bits = Conditional<sizeof(T) == 8, u64, u32>;

  /// Flipping the sign bit gives signed values the unsigned order, and flipping all bits turns
  /// minimum into maximum, and `and` into `or`.
  static constexpr Bits sign = Bits(is_signed<T>) << (8 * sizeof(Bits) - 1);
  static constexpr Bits flipped = op == Operator::multiply  ? 1
                                  : op == Operator::maximum ? sign
                                  : op == Operator::minimum ? ~sign
                                  : op == Operator::bit_and ? ~Bits(0)
                                                            : 0;

  SF_DEVICE static Bits encode(T value) {
    if constexpr (is_float<T>) {
      return bit_cast<Bits>(value);
    } else {
      return Bits(value) ^ flipped;
    }
  }

  /// `address` is a u64 in global memory, or a u32 in shared memory.
  template <class Address>
  SF_DEVICE static void merge(Address address, Bits bits) {
    if constexpr (is_float<T>) {
      update<Atomic::add>(address, bit_cast<T>(bits));
    } else if constexpr (op == Operator::add && sizeof(Bits) > sizeof(Address)) {
      // Shared memory has no 64-bit addition, and retries would pile up on a frequent key.
      const u32 low = u32(bits);
      const u32 high = u32(bits >> 32) + (update<Atomic::add>(address, low) + low < low);
      if (high != 0) update<Atomic::add>(address + 4, high);
    } else if constexpr (op == Operator::add) {
      update<Atomic::add>(address, bits);
    } else if constexpr (op == Operator::minimum || op == Operator::maximum) {
      update<Atomic::max>(address, bits);
    } else if constexpr (op == Operator::bit_and || op == Operator::bit_or) {
      update<Atomic::bit_or>(address, bits);
    } else if constexpr (op == Operator::bit_xor) {
      update<Atomic::bit_xor>(address, bits);
    } else {
      Bits expected;
      Bits found = 0;
      do {
        expected = found;
        found = exchange_if(address, expected, ((expected ^ flipped) * (bits ^ flipped)) ^ flipped);
      } while (found != expected);
    }
  }

  template <class Address>
  SF_DEVICE static void apply(Address address, T value) {
    merge(address, encode(value));
  }

  /// The result of one or more `apply`s. It leaves the cell zero.
  SF_DEVICE static T take(u64 address) { return take_or(address, T(flipped)); }

  /// The same for any number. Zero bits decode to the identity only if T fills the cell.
  SF_DEVICE static T take_or(u64 address, T identity) {
    const Bits bits = atomic<Atomic::exchange>(address, Bits(0));
    if (bits == 0) return identity;
    if constexpr (is_float<T>) {
      return bit_cast<T>(bits);
    } else {
      return T(bits ^ flipped);
    }
  }

 private:
  template <Atomic how, class Address, class Operand>
  SF_DEVICE static Operand update(Address address, Operand operand) {
    if constexpr (is_same<Address, u32>) return atomic_shared<how>(address, operand);
    return atomic<how>(address, operand);
  }

  template <class Address>
  SF_DEVICE static Bits exchange_if(Address address, Bits expected, Bits desired) {
    if constexpr (is_same<Address, u32>) return compare_exchange_shared(address, expected, desired);
    return compare_exchange(address, expected, desired);
  }
};

}  // namespace sf
