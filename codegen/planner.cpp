#include "codegen/planner.hpp"

#include <algorithm>

#include "codegen/check_offsets.hpp"
#include "codegen/stage_index.hpp"

namespace segfold::codegen {
namespace {

Plan::Stage summarise(const Work& work, const Selection& selection) {
  Plan::Stage stage{selection.strategy,
                    selection.finish,
                    selection.reason,
                    work.layout.segment_count().hint(),
                    work.layout.segment_length().hint(),
                    static_cast<int>(work.phases.size()),
                    0,
                    true,
                    (selection.scratch_bytes + selection.counter_bytes).hint(),
                    {}};
  for (const ir::Phase& phase : work.stage->phases)
    stage.reductions += static_cast<int>(phase.folds.size());
  stage.commutative = std::ranges::all_of(work.phases, &PhaseFacts::commutative);
  for (const Launch& launch : selection.launches) stage.kernels.push_back(summarise(launch));
  return stage;
}

bool may_fault(const ir::Phase& phase) {
  return phase.element_fault != ir::no_node || phase.key_fault != ir::no_node ||
         phase.segment_fault != ir::no_node;
}

}  // namespace

Executable plan(const ir::Program& program, const ir::Call& call, const Target& target,
                const Options& options) {
  const Gpu* gpu = std::get_if<Gpu>(&target);
  const Cpu* cpu = std::get_if<Cpu>(&target);
  ir::Schedule schedule = ir::lower(program, call, [&](const ir::Range& range) {
    return gpu != nullptr ? cuda::fuses(range, *gpu, options) : cpu::fuses(range, *cpu, options);
  });

  // Scratch holds the temporaries, then the partial results of whichever stage is running.
  Executable executable;
  executable.plan.device = name_of(target);
  executable.plan.temporary_bytes = schedule.temporary_bytes.hint();
  executable.tape = call.tape;
  add_offset_checks(call, target, executable);
  for (const ir::Stage& stage : schedule.stages) {
    Work work = describe(schedule, stage, call);
    if (work.layout.segment_count() == 0 || (!work.reduces() && work.layout.segment_length() == 0))
      continue;
    work.plain_values = gpu != nullptr;
    Selection selection =
        gpu != nullptr ? cuda::select(work, *gpu, options) : cpu::select(work, *cpu, options);
    executable.plan.stages.push_back(summarise(work, selection));
    executable.scratch_bytes =
        larger(executable.scratch_bytes, schedule.temporary_bytes + selection.scratch_bytes);
    executable.counter_bytes = larger(executable.counter_bytes, selection.counter_bytes);
    executable.may_fault |= std::ranges::any_of(stage.phases, may_fault);
    for (Launch& launch : selection.launches) {
      for (Word& word : launch.words) {
        if (word.slot == slot::scratch) word.offset += schedule.temporary_bytes;
        if (word.slot == slot::temporaries) word.slot = slot::scratch;
      }
      executable.launches.push_back(std::move(launch));
    }
  }
  return executable;
}

}  // namespace segfold::codegen
