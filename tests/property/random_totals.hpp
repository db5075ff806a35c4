// Random programs that an accumulator must accept.
#pragma once

#include "tests/property/random_source.hpp"

namespace segfold::test {

struct RandomTotals {
  RandomProgram program;
  /// Segments are followed by the array that they split. All others have `rows` rows.
  std::vector<int> chunked = {};
  std::int64_t rows = 0;
};

RandomTotals random_totals(std::uint64_t seed);

}  // namespace segfold::test
