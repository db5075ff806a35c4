// The stages of sorts.
#pragma once

#include "ir/lower/scalars.hpp"

namespace segfold::ir {

/// The sort behind a table whose value is an `Op::sorted`, without its results. `memory_of` gives
/// the memory of each table that it reads.
Sort describe_sort(const Schedule& schedule, Id table,
                   const std::function<std::uint32_t(Id)>& memory_of);

/// A sort reads and writes dense arrays. Where a stage would only copy one of them from or to
/// another such array, the sort takes that one.
void drop_copies_of_sorts(Schedule& schedule);

}  // namespace segfold::ir
