// A stage on one processor: what every planner starts from, and how it makes a launch.
#pragma once

#include <cstdint>

#include "codegen/cpu/primitives/chain_arguments.hpp"
#include "codegen/cpu/primitives/strip_arguments.hpp"
#include "codegen/cpu/tuning.hpp"
#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cpu {

namespace tuning = sf::tuning;

struct CpuStage {
  CpuStage(const StageInfo& stage, const Cpu& processor, const Options& given);

  /// Groups of up to `size` segments.
  Size groups(Size size) const { return segments / inner * ceil_divide(inner, size); }
  bool has_one_phase() const { return info.phases.size() == 1; }
  /// At least the size of a record whose members have `width` lanes.
  static int bytes(const RecordLayout& record, int width);
  /// The larger of the phases' and the scans' such record, with all lanes.
  int bytes(RecordLayout PhaseInfo::*record) const;
  /// Makes room for the totals of so many tiles of a scan, with so many states in each.
  sf::ChainArguments<Size> chain(Size tiles, Size states, StagePlan& plan, Kernel& kernel) const;
  /// `WritePolicy::cached_bits`, for so many bytes written.
  Size cached_bits(Real written) const;
  /// A bit for each phase.
  int phases_where(bool (*holds)(const PhaseInfo&)) const;

  // For ragged and keyed stages.
  /// The registers in each of the fewest equal strips that have at most `most`.
  Size strip_registers(Size most) const;
  sf::StripArguments<Size> strips(Size most_columns) const;
  /// How many elements of so many columns take as long as summing `floats` does.
  Size elements_worth(Size floats, Size columns) const;

  /// A call of `sf::<name>(const Task<Problem>&)`, where `Task::arguments` reads these sizes.
  template <class Sizes>
  Launch launch(const Problem& problem, Kernel kernel, const Sizes& sizes) const {
    kernel.arguments.clear();
    for (const Size value : std::bit_cast<std::array<Size, sizeof(Sizes) / sizeof(Size)>>(sizes))
      kernel.arguments.push_back(number(value));
    return launch(problem, std::move(kernel));
  }

  const StageInfo& info;
  const Cpu& cpu;
  const Options& options;

  Size segments;
  /// The extent of the innermost segment axis.
  Size inner;
  Size length;
  Size run_length;
  Size runs;

  /// 1, or the 32-bit lanes of a register, which every type then has: see primitives/value.hpp.
  int lanes;
  /// Of the folds. A scan is always in order.
  bool ordered;
  /// Of all phases, in instructions for a register.
  Size element_cost = 0;
  /// The largest access, if any, and the size of its records.
  const Access* main;
  int main_bytes;
  /// It does not fit a last-level cache.
  bool from_memory;
  /// The inputs that are not adjacent from segment to segment.
  int transposed_inputs = 0;
  /// The elements that are worth a task, in a regular stage.
  Size task_elements;

 private:
  Launch launch(const Problem& problem, Kernel kernel) const;
};

}  // namespace segfold::codegen::cpu
