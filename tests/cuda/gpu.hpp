// Where the tests of the CUDA kernels run.
#pragma once

#include <cstddef>

#include "src/simulator/simulator.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {

/// A real GPU if there is one, and otherwise the tiny card.
inline Device gpu() { return devices().back().is_cpu() ? tiny_card() : devices().back(); }

/// Makes it a fault to touch these elements of `gpu()`. Only the simulator can see that.
template <class T>
void forbid(const T* first, std::size_t count) {
  if (gpu() == tiny_card()) simulator::forbid(first, count * sizeof(T));
}

}  // namespace segfold::test
