#pragma once

#include <string>

#include "bench/suite/case.hpp"

namespace segfold::bench {

/// Compares every element of one output. Describes a wrong one, or is empty.
std::string find_mismatch(const Operand& output, const void* actual, const void* expected,
                          Tolerance tolerance);

}  // namespace segfold::bench
