// What the selectors for ragged and keyed stages share.
#pragma once

#include <cstdint>

#include "codegen/cpu/job.hpp"
#include "codegen/cpu/kernels/irregular_schedule.hpp"

namespace segfold::codegen::cpu {

/// The registers in each of the fewest equal strips of columns that have at most `most`.
Size strip_registers(const Job& job, Size most);
/// How many strips of up to `strip_columns` cover the kept axes.
Size strip_count(const Job& job, Size strip_columns);

/// The size of the widest phase's `State<lanes>`.
std::int64_t state_size(const StageInfo& info, int lanes);

/// `base` elements of one cheap 4-byte column make a task. This is how many of the stage's do, if
/// each has so many `columns`.
Size task_length(const StageInfo& info, const Options& options, Size base, Size columns);

}  // namespace segfold::codegen::cpu
