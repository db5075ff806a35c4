// The strategies that `select` chooses from. Each adds its launches and its reason to the plan.
#pragma once

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

// These accept every regular stage that reduces or scans.
void plan_many_segment(Planner& planner);
void plan_small_segment(Planner& planner, int max_group = 1024);
void plan_columns(Planner& planner);
/// For a stage of one phase, with no more segments than a grid has blocks.
void plan_large_segment(Planner& planner);
/// For a stage that does neither, which `plan_many_segment` accepts too.
void plan_elementwise(Planner& planner);
void plan_ragged(Planner& planner);
/// Only if it `has_short_segments`.
void plan_short_segments(Planner& planner);
void plan_keyed(Planner& planner);

/// Whether segments are short and packed enough for many-segment to stage them whole.
bool can_stage(const Layout& layout);
/// The longest segment that small-segment takes with a block of the usual size.
Size block_capacity(const Planner& planner);
/// Whether small-segment may give a segment to a cluster of blocks.
bool may_cluster(const StageInfo& info, const Gpu& gpu);
/// Whether every ragged segment fits the registers of part of a warp, and fills them well enough.
bool has_short_segments(const StageInfo& info, const Gpu& gpu);
/// The register bytes of an element that small-segment holds from phase to phase.
int held_bytes(const StageInfo& info);

}  // namespace segfold::codegen::cuda
