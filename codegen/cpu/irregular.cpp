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

std::int64_t strip_registers(const Job& job, std::int64_t most) {
  const std::int64_t registers = ceil_divide(job.inner, job.lanes);
  return ceil_divide(registers, ceil_divide(registers, most));
}

std::int64_t strip_count(const Job& job, std::int64_t strip_columns) {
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

std::int64_t task_length(const Work& work, const Options& options, std::int64_t base,
                         std::int64_t columns) {
  double weight = work.layout.element_bytes();
  for (const PhaseFacts& phase : work.phases) {
    weight += static_cast<double>(phase.element_cost) / instructions_per_byte;
  }
  weight = std::max(weight, 4.0) * static_cast<double>(columns);
  return static_cast<std::int64_t>(
      std::ceil(std::ldexp(4 * static_cast<double>(base) / weight, options.grain)));
}

}  // namespace segfold::codegen::cpu
