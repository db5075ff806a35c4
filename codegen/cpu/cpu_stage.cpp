#include "codegen/cpu/cpu_stage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

/// What the stage's accesses of this role take in all.
Real bytes_of(const StageInfo& info, Access::Role role) {
  const Layout& layout = info.layout;
  const Real segments = Real(layout.segment_count());
  // A ragged or keyed stage's length is that of all its segments together.
  const Real copies = info.is_ragged() || info.is_keyed ? Real(layout.column_count()) : segments;
  const Real elements = Real(layout.segment_length()) * copies;
  Real bytes = 0;
  for (const Access& access : layout.accesses) {
    if (access.role == role) bytes += access.bytes * (access.per_element ? elements : segments);
  }
  return bytes;
}

bool is_outlined(const PhaseInfo& phase) {
  return phase.element_cost > tuning::least_outlined_cost + phase.item.bytes();
}

}  // namespace

CpuStage::CpuStage(const StageInfo& stage, const Cpu& processor, const Options& given)
    : info(stage),
      cpu(processor),
      options(given),
      segments(info.layout.segment_count()),
      inner(info.layout.segment_extents.back()),
      length(info.layout.segment_length()),
      run_length(info.layout.run_length()),
      runs(length == 0 ? 0 : length / run_length),
      lanes(std::max(info.total.state.bytes(), info.total_scan.state.bytes()) <=
                    tuning::most_vector_state_bytes
                ? cpu.vector_bytes / 4
                : 1),
      ordered(!info.total.commutative),
      main(info.layout.largest_access()),
      main_bytes(main == nullptr ? 4 : main->bytes) {
  for (const auto* phases : {&info.phases, &info.scans}) {
    for (const PhaseInfo& phase : *phases)
      element_cost += phase.element_cost * (phase.widest_bytes == 8 ? 2 : 1);
  }
  transposed_inputs = static_cast<int>(info.rows_along.size());
  Real segment_bytes = 0;
  for (const Access& access : info.layout.accesses) {
    if (access.role == Access::Role::induction) continue;
    if (!access.per_element) segment_bytes += access.bytes;
    transposed_inputs += access.per_element && access.role == Access::Role::input &&
                         access.segment_step() == Step::other;
  }

  const auto elements = Real(larger(length, 1));
  from_memory = Real(segments) * elements * main_bytes > tuning::last_level_cache_bytes;
  const Real weight = info.layout.element_bytes() + segment_bytes / elements +
                      Real(element_cost + 1) * tuning::instruction_weight / lanes;
  const Real total = weight * elements * Real(segments);
  const double scale = std::ldexp(1, options.grain);
  const Real task =
      total < tuning::least_parallel_weight * scale ? total : tuning::task_weight * scale;
  task_elements = (task / weight).truncated() + 1;
}

int CpuStage::bytes(const RecordLayout& record, int width) {
  return width == 1 ? record.bytes(4) : std::max(record.packed_bytes(4), 4) * width;
}

int CpuStage::bytes(RecordLayout PhaseInfo::*record) const {
  return std::max(bytes(info.total.*record, lanes), bytes(info.total_scan.*record, lanes));
}

sf::ChainArguments<Size> CpuStage::chain(Size tiles, Size states, StagePlan& plan,
                                         Kernel& kernel) const {
  const Size total_bytes = states * bytes(info.total_scan.state, lanes);
  const Size carries_offset = round_up(kernel.shared_bytes, 64);
  kernel.shared_bytes = carries_offset + 2 * total_bytes;
  plan.counter_bytes = sf::chain_flags_offset + tiles;
  return {tiles, states, plan.take_scratch(tiles * total_bytes).offset, carries_offset};
}

Size CpuStage::cached_bits(Real written) const {
  const bool can_bypass = cpu.vector_bytes > 16;  // kernels do so with AVX only
  return can_bypass && written >= tuning::uncached_output_bytes ? cpu.vector_bytes - 1 : -1;
}

int CpuStage::phases_where(bool (*holds)(const PhaseInfo&)) const {
  int bits = 0;
  for (int number = 0; number < std::ssize(info.phases); ++number)
    bits |= int{holds(info.phases[number])} << number;
  return bits;
}

Size CpuStage::strip_registers(Size most) const {
  const Size registers = ceil_divide(inner, lanes);
  return ceil_divide(registers, ceil_divide(registers, most));
}

sf::StripArguments<Size> CpuStage::strips(Size most_columns) const {
  const Size columns = smaller(most_columns, inner);
  return {info.layout.column_count() / inner * ceil_divide(inner, columns), columns,
          ceil_divide(tuning::prefetch_bytes, columns * main_bytes)};
}

Size CpuStage::elements_worth(Size floats, Size columns) const {
  const Real weight =
      info.layout.element_bytes() + Real(info.total.element_cost) / tuning::instructions_per_byte;
  const Real share = 4 / (std::max(weight, Real(4.0)) * Real(columns));
  return ceiling(Real(floats) * share * std::ldexp(1, options.grain)).truncated();
}

Launch CpuStage::launch(const Problem& problem, Kernel kernel) const {
  if (kernel.shared_bytes > std::numeric_limits<int>::max())
    fail("internal error: {} needs {} bytes of workspace", kernel.name, kernel.shared_bytes);
  // A call whose data fits the cache goes faster without.
  const bool prefetches =
      info.is_ragged() || info.is_keyed ||
      bytes_of(info, Access::Role::input) > 2 * static_cast<double>(cpu.l2_bytes);
  kernel.config.insert(kernel.config.end(), {{"lanes", lanes},
                                             {"prefetches", prefetches},
                                             {"state_bytes", bytes(&PhaseInfo::state)},
                                             {"outlined_phases", phases_where(is_outlined)}});
  const Size combiners_offset = round_up(kernel.shared_bytes, 64);
  if (info.total.writes_elements)
    kernel.shared_bytes =
        combiners_offset + std::ssize(info.layout.accesses) * tuning::write_combiner_bytes;
  kernel.arguments.insert(kernel.arguments.begin(),
                          {{slot::scratch},
                           {info.total.scans ? slot::counters : slot::zero},
                           number(cached_bits(bytes_of(info, Access::Role::output))),
                           number(combiners_offset)});
  kernel.threads = lanes;
  Launch result =
      build_launch(problem, kernel, fmt::format("#define SF_VECTOR_BYTES {}\n", cpu.vector_bytes));
  result.source += fmt::format(
      // Strides that are loaded again after each store cost short rows up to 15%.
      "SF_KERNEL void {}(const sf::u64* __restrict words, sf::i64 index, void* workspace) {{\n"
      "  sf::Task<sf::Configured<sf::Problem, Config>> task(words, index, workspace);\n"
      "  sf::{}(task);\n"
      "  sf::finish_writes(task.write_policy());\n"
      "}}\n",
      result.entry, kernel.name);
  return result;
}

}  // namespace segfold::codegen::cpu
