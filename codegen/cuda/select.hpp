// The strategies that `select` chooses from.
#pragma once

#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cuda {

// Each fills in all but `strategy`, and accepts every regular stage that reduces.
StagePlan plan_many_segment(StageInfo& info, const Gpu& gpu, const Options& options);
StagePlan plan_small_segment(StageInfo& info, const Gpu& gpu, const Options& options);
StagePlan plan_large_segment(StageInfo& info, const Gpu& gpu, const Options& options);
StagePlan plan_columns(StageInfo& info, const Gpu& gpu, const Options& options);
/// For a stage that reduces nothing, which `plan_many_segment` accepts too.
StagePlan plan_elementwise(StageInfo& info, const Gpu& gpu, const Options& options);
/// Many-segment without shared memory, for segments that fail `fits_in_tiles`.
StagePlan plan_thread_per_segment(StageInfo& info, const Gpu& gpu, const Options& options);

/// Whether segments are short and packed enough to pass through shared memory whole.
bool fits_in_tiles(const Layout& layout);
/// The longest segment that small-segment takes with a block of the usual size.
Size block_capacity(const StageInfo& info);

StagePlan select_ragged(StageInfo& info, const Gpu& gpu, const Options& options);
StagePlan select_keyed(StageInfo& info, const Gpu& gpu, const Options& options);

}  // namespace segfold::codegen::cuda
