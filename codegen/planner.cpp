#include "codegen/planner.hpp"

#include <algorithm>
#include <unordered_set>

#include "codegen/aliases.hpp"
#include "codegen/plan_costs.hpp"
#include "codegen/sort_job.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen {
namespace {

Plan::Stage summarise(const ir::Stage& lowered, const StageInfo& info,
                      const StagePlan& stage_plan) {
  Plan::Stage stage{stage_plan.strategy,
                    stage_plan.finish,
                    stage_plan.reason,
                    info.layout.segment_count().hint(),
                    info.layout.segment_length().hint(),
                    static_cast<int>(info.phases.size()),
                    0,
                    info.total.commutative,
                    0,
                    {}};
  for (const ir::Phase& phase : lowered.phases)
    stage.reductions += static_cast<int>(phase.folds.size());
  return stage;
}

/// Either limit takes the host compiler about a minute. Its time for one kernel is quadratic.
void check_code_size(const Executable& executable) {
  constexpr std::int64_t most_in_kernel = 25'000;
  constexpr std::int64_t most_in_all = 100'000;
  std::unordered_set<std::string_view> distinct;
  std::int64_t total = 0;
  for (const Launch& launch : executable.launches) {
    if (!distinct.insert(launch.source).second) continue;
    const std::int64_t lines = std::ranges::count(launch.source, '\n');
    total += lines;
    if (lines > most_in_kernel) {
      fail("a kernel would have {} operations, and the limit is {}. Write repeated steps as a loop",
           lines, most_in_kernel);
    }
  }
  if (total > most_in_all) {
    fail(
        "the kernels would have {} operations, and the limit is {}. Write repeated steps as a "
        "loop, "
        "or split the program",
        total, most_in_all);
  }
}

/// Those of the plan's last stage.
void add_launches(StagePlan stage_plan, const ir::Schedule& schedule, bool in_place,
                  Executable& executable) {
  Plan::Stage& summary = executable.plan.stages.back();
  summary.scratch_bytes = (stage_plan.scratch_bytes + stage_plan.counter_bytes).hint();
  executable.scratch_bytes =
      larger(executable.scratch_bytes, schedule.temporary_bytes + stage_plan.scratch_bytes);
  executable.counter_bytes = larger(executable.counter_bytes, stage_plan.counter_bytes);
  for (Launch& launch : stage_plan.launches) {
    summary.kernels.push_back(summarise(launch));
    for (Word& word : launch.words) {
      if (word.slot == slot::scratch) word.offset += schedule.temporary_bytes;
      if (word.slot == slot::temporaries) word.slot = slot::scratch;
    }
    launch.in_place = in_place;
    executable.launches.push_back(std::move(launch));
  }
}

Executable plan_stages(const ir::Program& program, const ir::Call& call, const Target& target,
                       const Options& options) {
  const Gpu* gpu = std::get_if<Gpu>(&target);
  const Cpu* cpu = std::get_if<Cpu>(&target);
  ir::Schedule schedule =
      ir::lower(program, call, [&](ir::Schedule& draft, const ir::Stage& stage) {
        const StageInfo info = describe(draft, stage, call, gpu != nullptr);
        if (info.is_empty()) return false;
        return gpu != nullptr ? cuda::fuses(info, *gpu, options) : cpu::fuses(info, *cpu, options);
      });

  // Scratch holds the temporaries, then the partial results of whichever stage is running.
  Executable executable;
  executable.plan.device = name_of(target);
  executable.plan.temporary_bytes = schedule.temporary_bytes.hint();
  executable.tape = call.tape;
  PlanCosts costs(schedule);
  for (const ir::Stage& stage : schedule.stages) {
    if (stage.sort) {
      const SortJob job(*stage.sort, schedule, call);
      if (job.row_count() == 0 || job.length() + stage.sort->width == 0) continue;
      StagePlan stage_plan;
      stage_plan.reason = gpu != nullptr ? cuda::plan_sort(job, *gpu, options, stage_plan)
                                         : cpu::plan_sort(job, *cpu, options, stage_plan);
      executable.plan.stages.push_back({.strategy = Strategy::sort,
                                        .reason = stage_plan.reason,
                                        .segments = job.row_count().hint(),
                                        .segment_length = job.length().hint(),
                                        .kernels = {}});
      costs.add(*stage.sort, executable.plan);
      add_launches(std::move(stage_plan), schedule, false, executable);
      continue;
    }
    const StageInfo info = describe(schedule, stage, call, gpu != nullptr);
    if (info.is_empty()) continue;
    StagePlan stage_plan =
        gpu != nullptr ? cuda::select(info, *gpu, options) : cpu::select(info, *cpu, options);
    executable.plan.stages.push_back(summarise(stage, info, stage_plan));
    costs.add(info, executable.plan);
    executable.may_fault |= info.total.may_fault;
    add_launches(std::move(stage_plan), schedule, info.in_place, executable);
  }
  check_code_size(executable);
  return executable;
}

}  // namespace

Executable plan(const ir::Program& program, const ir::Call& call, const Target& target,
                const Options& options) {
  return plan_around_aliases(program, call, [&](const ir::Program& part, const ir::Call& own) {
    return plan_stages(part, own, target, options);
  });
}

}  // namespace segfold::codegen
