// Groups that are only reduced need no sort.
#pragma once

#include "ir/program.hpp"

namespace segfold::ir {

/// Turns the reductions of each of the program's `groupings` into keyed ones by rank, unless
/// something else needs its rows in order.
void reduce_groups_by_key(Program& program);

}  // namespace segfold::ir
