// Random work on a row of i32 whose inner ranges vary in length.
#pragma once

#include "tests/property/random_source.hpp"

namespace segfold::test {

/// Of the same length: for each element, a reduction of the row, of a window of it, of a range that
/// the element sets, or of a row of constants that it picks.
dynamic::Value with_neighbours(RandomSource& draw, const dynamic::Value& xs);
/// A slice whose bounds depend on the length or on `seed`, a scalar.
dynamic::Value part_of(RandomSource& draw, const dynamic::Value& xs, const dynamic::Value& seed);

}  // namespace segfold::test
