// Moves an accumulator to its next state, or if that fails leaves it as it was.
//
// The next state goes into spare arrays, which then change places with the present ones. On the CPU
// a fault is thrown before that. A GPU finds it after the host has gone on, so there the kernels
// report it in records of the accumulator's own. `commit` reads those: it copies the old state over
// the new one, and passes the fault on to the stream. A state that grows goes into new arrays, and
// the host waits to learn their size, and with that of any fault.
#pragma once

#include "src/accumulator/split_program.hpp"

namespace segfold::runtime {

/// For a state like the results of `step`.
dynamic::Definition commit_program(const ir::Program& step);

/// `step` is the program's `add` or `merge`.
void advance(const SplitProgram& program, ProgramState& step, dynamic::Arguments arguments,
             AccumulatorState& state);

}  // namespace segfold::runtime
