// The costly values that one phase's map leaves for later phases.
#pragma once

#include "codegen/cpu/primitives/task.hpp"

namespace sf {

/// Each value has an array of `capacity` lanes, so a register of them may start at any position.
template <class Problem>
struct SavedValues {
  u64 address;
  i64 capacity;

  template <class Phase>
  SF_INLINE void load(ElementOf<Problem>& element, i64 position) const {
    Phase::reuses(
        [&]<class T, int W>(auto number, Value<T, W>& value) SF_LAMBDA {
          value =
              cast<T>(read<Value<Lane<T>, W>>(array(number.value) + position * sizeof(Lane<T>)));
        },
        element);
  }

  template <class Phase>
  SF_INLINE void store(const ElementOf<Problem>& element, i64 position) const {
    Phase::saves(
        [&]<class T, int W>(auto number, const Value<T, W>& value) SF_LAMBDA {
          write(array(number.value) + position * sizeof(Lane<T>), cast<Lane<T>>(value));
        },
        element);
  }

  /// Where the values of this number start. For `Problem::saved_count`, where all end.
  SF_INLINE u64 array(int number) const {
    int bytes = 0;
    ElementOf<Problem> element;
    const auto count = [&]<class T, int W>(auto other, Value<T, W>&)
                           SF_LAMBDA { bytes += other.value < number ? sizeof(Lane<T>) : 0; };
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA { Phase::saves(count, element); });
    return address + capacity * bytes;
  }
};

}  // namespace sf
