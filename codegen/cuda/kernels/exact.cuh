// Applies an exact `Operator` to a cell in global memory that starts as zero.
#pragma once

#include "codegen/cuda/kernels/streams.cuh"

namespace sf {

/// A cell holds an integer or bool T, encoded so that zero bits stand for the operator's identity.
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

  SF_DEVICE static void apply(u64 address, T value) {
    const Bits bits = Bits(value) ^ flipped;
    if constexpr (op == Operator::add) {
      atomic<Atomic::add>(address, bits);
    } else if constexpr (op == Operator::minimum || op == Operator::maximum) {
      atomic<Atomic::max>(address, bits);
    } else if constexpr (op == Operator::bit_and || op == Operator::bit_or) {
      atomic<Atomic::bit_or>(address, bits);
    } else if constexpr (op == Operator::bit_xor) {
      atomic<Atomic::bit_xor>(address, bits);
    } else {
      Bits expected;
      Bits found = 0;
      do {
        expected = found;
        found = compare_exchange(address, expected, ((expected ^ flipped) * Bits(value)) ^ flipped);
      } while (found != expected);
    }
  }

  /// The result of one or more `apply`s. It leaves the cell zero.
  SF_DEVICE static T take(u64 address) {
    return T(atomic<Atomic::exchange>(address, Bits(0)) ^ flipped);
  }
};

}  // namespace sf
