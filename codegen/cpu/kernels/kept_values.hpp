// The costly values that one phase's map leaves for later phases, for one register of elements.
#pragma once

#include "codegen/cpu/kernels/prelude.hpp"

namespace sf {

template <class Problem, int W>
struct KeptValues {
  using Element = typename Problem::template Element<W>;

  u64 address;

  template <class Phase>
  SF_INLINE void load(Element& element) const {
    Phase::reuses([&]<class V>(auto number, V& value)
                      SF_LAMBDA { value = read<V>(address + offset(number.value)); },
                  element);
  }

  template <class Phase>
  SF_INLINE void store(const Element& element) const {
    Phase::saves([&](auto number, const auto& value)
                     SF_LAMBDA { write(address + offset(number.value), value); },
                 element);
  }

  /// Moves on to the next register's. Every phase must cut a row into the same registers.
  SF_INLINE void next() {
    if constexpr (Problem::saved_count > 0) address += offset(Problem::saved_count);
  }

 private:
  /// The size of the kept values before this one.
  static SF_INLINE int offset(int number) {
    int bytes = 0;
    Element element;
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::saves([&](auto other, auto& value)
                       SF_LAMBDA { bytes += other.value < number ? sizeof(value) : 0; },
                   element);
    });
    return bytes;
  }
};

}  // namespace sf
