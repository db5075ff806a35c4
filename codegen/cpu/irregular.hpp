// What the selectors for ragged and keyed stages share.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/cpu/kernels/irregular_schedule.hpp"
#include "codegen/cpu/launcher.hpp"

namespace segfold::codegen::cpu {

/// The extents of the kept axes, multiplied.
std::int64_t kept_columns(const Work& work);

/// The size of the widest phase's `State<lanes>`.
std::int64_t state_size(const Work& work, int lanes);

/// `base` elements of one cheap 4-byte column make a task. This is how many of the stage's do, if
/// each has so many `columns`.
std::int64_t task_length(const Work& work, const Options& options, std::int64_t base,
                         std::int64_t columns);

}  // namespace segfold::codegen::cpu
