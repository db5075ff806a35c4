// A state with a place for each group grows, and a merge visits all of it. So that a chunk does not
// cost more the more groups there are, such a state is a stack of *runs*, each over twice the size
// of the next, as in a log-structured merge tree. `AccumulatorState::arrays` is the last of them.
// The other states have just that one.
#pragma once

#include "src/accumulator/split_program.hpp"

namespace segfold::runtime {

/// If these throw, the state is as it was.
void add_chunk(const SplitProgram& program, dynamic::Arguments chunk, AccumulatorState& state);
/// `later` is one run, on the same device and stream.
void merge_run(const SplitProgram& program, const std::vector<dynamic::Buffer>& later,
               AccumulatorState& state);

/// The same state in one run.
AccumulatorState in_one_run(const SplitProgram& program, const AccumulatorState& state);

}  // namespace segfold::runtime
