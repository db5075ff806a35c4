// elementwise: nothing is reduced. It borrows a kernel, whose folds are then empty.
#include <algorithm>

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_elementwise(const CpuStage& stage) {
  // many-segment fills the lanes when runs are short, and transposes what would be gathered.
  const auto is_transposed = [](const Access& access) {
    return access.role == Access::Role::input && access.segment_step() == Step::unit &&
           access.element_step() == Step::other &&
           access.bytes < magnitude(access.element_strides.back());
  };
  const bool across = (stage.run_length < stage.lanes && stage.inner > stage.run_length) ||
                      (stage.inner >= stage.lanes &&
                       std::ranges::any_of(stage.info.layout.accesses, is_transposed));
  return across ? plan_many_segment(stage) : plan_large_segment(stage);
}

}  // namespace segfold::codegen::cpu
