// Generated data that is hard on `mean`, `variance` and `product`, with the answers of exact
// arithmetic and the bounds of docs/semantics.md.
#pragma once

#include "tests/language/every_way.hpp"

namespace segfold::test {

/// An element type, and the number of the reduction that gives its mean. Its variance is the next,
/// and for floats its product follows.
struct Statistics {
  Type type;
  int first_reduction;
};

/// What the statistics of these elements must be.
Case exact_case(Statistics statistics, Numbers elements);

/// Segments of this length, most with something special at `position`, which also seeds them.
/// Unsigned elements are given as the signed 64-bit integers that wrap to them.
std::vector<Case> statistics_cases(const std::vector<Statistics>& all, std::int64_t length,
                                   std::int64_t position);

}  // namespace segfold::test
