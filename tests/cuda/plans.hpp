// Plans calls for a GPU from shapes alone.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/planner.hpp"
#include "segfold/segfold.hpp"
#include "tests/support/data.hpp"

namespace segfold::test {

/// For a program whose arrays are matrices of this shape, or have one element per row, and whose
/// scalar is the length.
codegen::Executable plan_for(const dynamic::Program& program, Matrix matrix, Options options = {},
                             const codegen::Gpu& gpu = {});

struct Named {
  const char* name;
  dynamic::Program program;
};

/// Sum, index of maximum, maximum segment sum and Black-Scholes, over rows.
const std::vector<Named>& published_operators();
const dynamic::Program& row_sum();
const dynamic::Program& row_mss();
const dynamic::Program& black_scholes();
const dynamic::Program& row_softmax();
const dynamic::Program& column_sum();
const dynamic::Program& doubled();

}  // namespace segfold::test
