// The program and the chunk behind runtime/stored/version-1.accumulator. It has each kind of state.
#pragma once

#include "tests/support/catch.hpp"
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

using Sample = decltype(sample_program().accumulator({}));

/// Adds a second chunk to that of `sample_bytes`.
inline void check_goes_on(Sample total, const Device& device) {
  total.add(device.upload({0, 1}), device.upload({4.F, 5.F}), device.upload({10.F, 100.F}), 2, 0.5);
  const auto [variances, costs, sum, largest, number] = total.result();
  CHECK(variances.to_vector() == std::vector{4.F, 8.F / 3});
  CHECK(costs.to_vector() == std::vector{120.F, 900.F});
  CHECK(sum.item() == 21.5);
  CHECK(largest.item() == 2);
  CHECK(number.item() == 10101);
}

}  // namespace segfold::test
