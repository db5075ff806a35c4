// The strategies that `select` chooses from.
#pragma once

#include "codegen/work.hpp"

namespace segfold::codegen::cuda {

bool fuses_ragged(const ir::Range& range, const Gpu& gpu, const Options& options);
Selection select_ragged(Work& work, const Gpu& gpu, const Options& options);
Selection select_keyed(Work& work, const Gpu& gpu, const Options& options);

}  // namespace segfold::codegen::cuda
