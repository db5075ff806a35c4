// How each kernel is set up for a stage. Every one is correct for any layout, unless it says not.
#pragma once

#include "codegen/cpu/job.hpp"

namespace segfold::codegen::cpu {

Design many_segment(const Job& job);
Design small_segment(const Job& job);
/// For one phase that commutes, where the runs of neighbouring segments lie side by side.
Design small_segment_in_bands(const Job& job);
Design large_segment(const Job& job);
Design wide_columns(const Job& job);
/// Needs `has_narrow_columns`.
Design narrow_columns(const Job& job);
/// For a stage of one phase that reduces nothing.
Design elementwise(const Job& job);

/// Whether several rows of the columns fit one register, and may be read as a flat array.
bool has_narrow_columns(const Job& job);

}  // namespace segfold::codegen::cpu
