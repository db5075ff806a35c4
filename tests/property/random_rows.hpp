// Random operations on arrays of i32 whose outer extent only the program knows.
#pragma once

#include "tests/property/random_source.hpp"

namespace segfold::test {

dynamic::Value reduced(RandomSource& draw, const dynamic::Value& xs);
/// An inclusive or exclusive scan.
dynamic::Value scanned(RandomSource& draw, const dynamic::Value& xs, int axis);
/// Of the same shape.
dynamic::Value rearranged(RandomSource& draw, const dynamic::Value& xs);
/// With an outer extent that may depend on the data, and is at most a few times what it was.
dynamic::Value any_length(RandomSource& draw, const dynamic::Value& xs);
/// Usually one total for each distinct key.
dynamic::Value grouped(RandomSource& draw, const dynamic::Value& xs);
/// A loop of up to four steps for each element. `table` has rank 1.
dynamic::Value stepped(RandomSource& draw, const dynamic::Value& xs, const dynamic::Value& table);

}  // namespace segfold::test
