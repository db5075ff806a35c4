// The program and the chunk behind stored/version-1.accumulator. It has each kind of state.
#pragma once

#include "tests/support/programs.hpp"

namespace segfold::test {

inline auto sample_program() {
  return jit([](Array<int, 1> keys, Array<float, 1> xs, Array<float, 1> prices, Scalar<int> bins,
                Scalar<double> start) {
    return tuple(reduce_by_index(keys, xs, bins, variance),
                 reduce_by_index(keys, xs, bins, sum) * prices,
                 reduce(cast<double>(xs), add, start), argmax(xs[keys > 0]),
                 get<0>(reduce(tuple(keys, 10), digits)));
  });
}

inline std::string sample_bytes() {
  const Device cpu = Device::cpu();
  auto total = sample_program().accumulator({0, 1});
  total.add(cpu.upload({1, 0, 1}), cpu.upload({1.F, 8.F, 3.F}), cpu.upload({10.F, 100.F}), 2, 0.5);
  return total.save();
}

}  // namespace segfold::test
