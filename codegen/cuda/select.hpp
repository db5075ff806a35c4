// The strategies that `select` chooses from.
#pragma once

#include "codegen/work.hpp"

namespace segfold::codegen::cuda {

// Each fills in all but `strategy`, and accepts every regular stage that reduces.
Selection plan_many_segment(Work& work, const Gpu& gpu, const Options& options);
Selection plan_small_segment(Work& work, const Gpu& gpu, const Options& options);
Selection plan_large_segment(Work& work, const Gpu& gpu, const Options& options);
Selection plan_columns(Work& work, const Gpu& gpu, const Options& options);
/// For a stage that reduces nothing, which `plan_many_segment` accepts too.
Selection plan_elementwise(Work& work, const Gpu& gpu, const Options& options);
/// Many-segment without shared memory, for segments that fail `fits_in_tiles`.
Selection plan_thread_per_segment(Work& work, const Gpu& gpu, const Options& options);

/// Whether segments are short and packed enough to pass through shared memory whole.
bool fits_in_tiles(const Layout& layout);
/// The longest segment that small-segment takes with a block of the usual size.
Size block_capacity(const Work& work);

Selection select_ragged(Work& work, const Gpu& gpu, const Options& options);
Selection select_keyed(Work& work, const Gpu& gpu, const Options& options);

}  // namespace segfold::codegen::cuda
