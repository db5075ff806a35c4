// Combines states by atomics. A *cell* is the word of memory that holds one member of a state. It
// starts as zero, and is encoded so that zero stands for the identity of the member's `Operator`.
#pragma once

#include "codegen/cuda/primitives/thread.cuh"

namespace sf {

/// T is an integer or a bool, or a float where the operator is `add` and any order will do. An
/// address is a u64 in global memory, or a u32 in shared memory.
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
    if constexpr (is_float<T>) return bit_cast<Bits>(value);
    return Bits(value) ^ flipped;
  }
  SF_DEVICE static T decode(Bits bits) { return constant<T>(bits ^ flipped); }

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

/// The cells of `count` states, with an array for each member.
template <class Phase, class Address>
struct Cells {
  using State = StateOf<Phase>;

  Address start;
  u32 count;

  /// Calls `f(Cell{}, offset, member)`, where `offset` is the bytes of the cells before it.
  template <class F>
  SF_DEVICE static void for_each(State& state, F f) {
    int offset = 0;
    Phase::operators(
        [&]<class Op, class T>(Op, T& member) {
          f(Cell<Op::value, T>{}, offset, member);
          offset += sizeof(typename Cell<Op::value, T>::Bits);
        },
        state);
  }

  template <class Cell>
  SF_DEVICE Address address(int offset, u32 index) const {
    return start + offset * cell_array_length(Address(count)) +
           index * Address(sizeof(typename Cell::Bits));
  }

  SF_DEVICE void add(u32 index, State state) const {
    for_each(state, [&]<class Cell>(Cell, int offset, auto& member) {
      Cell::merge(address<Cell>(offset, index), Cell::encode(member));
    });
  }

  /// Leaves the cells zero. Zero decodes to the identity only if a member fills its cell, so an
  /// untouched cell keeps the member of `identity`.
  SF_DEVICE State take(u32 index, State identity) const {
    for_each(identity, [&]<class Cell>(Cell, int offset, auto& member) {
      const auto bits =
          atomic<Atomic::exchange>(address<Cell>(offset, index), typename Cell::Bits(0));
      if (bits != 0) member = Cell::decode(bits);
    });
    return identity;
  }
};

}  // namespace sf
