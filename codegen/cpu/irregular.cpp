#include "codegen/cpu/irregular.hpp"

#include <algorithm>
#include <cmath>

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
  return job.info.layout.column_count() / job.inner * ceil_divide(job.inner, strip_columns);
}

std::int64_t state_size(const StageInfo& info, int lanes) {
  const RecordLayout& state = info.total.state;
  return lanes == 1 ? state.bytes(4) : std::max(state.packed_bytes(4) * lanes, 4);
}

Size task_length(const StageInfo& info, const Options& options, Size base, Size columns) {
  Real weight = info.layout.element_bytes();
  for (const PhaseInfo& phase : info.phases) {
    weight += Real(phase.element_cost) / instructions_per_byte;
  }
  weight = std::max(weight, Real(4.0)) * Real(columns);
  return ceiling(4 * Real(base) / weight * std::ldexp(1, options.grain)).truncated();
}

}  // namespace segfold::codegen::cpu
