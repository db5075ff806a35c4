#include "codegen/cpu/irregular.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/stage_index.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::codegen::cpu {
namespace {

/// A core runs about this many vector instructions in the time that memory takes to deliver a byte
/// for each of their lanes.
constexpr double instructions_per_byte = 10;

}  // namespace

Size strip_registers(const Job& job, Size most) {
  const Size registers = ceil_divide(job.inner, job.lanes);
  return ceil_divide(registers, ceil_divide(registers, most));
}

Size strip_count(const Job& job, Size strip_columns) {
  return job.work.layout.column_count() / job.inner * ceil_divide(job.inner, strip_columns);
}

std::int64_t state_size(const Work& work, int lanes) {
  const StageIndex index(*work.schedule, *work.stage);
  std::int64_t largest = 0;
  for (const ir::Phase& phase : work.stage->phases) {
    std::int64_t bytes = 0;
    int alignment = 4;
    for (const ir::Id fold : phase.folds) {
      const ir::Id monoid = index.monoid(fold);
      for (const ir::Id member : ir::results_of(index.graph(), monoid, ir::identity_part)) {
        const int lane_bytes = std::max(size_of(index.graph()[member].type), 4);
        bytes += lane_bytes;
        alignment = std::max(alignment, lane_bytes);
      }
    }
    largest = std::max(largest, lanes == 1 ? round_up(bytes, alignment) : bytes * lanes);
  }
  return std::max<std::int64_t>(largest, 4);
}

Size task_length(const Work& work, const Options& options, Size base, Size columns) {
  Real weight = work.layout.element_bytes();
  for (const PhaseFacts& phase : work.phases) {
    weight += Real(phase.element_cost) / instructions_per_byte;
  }
  weight = std::max(weight, Real(4.0)) * Real(columns);
  return ceiling(4 * Real(base) / weight * std::ldexp(1, options.grain)).truncated();
}

}  // namespace segfold::codegen::cpu
