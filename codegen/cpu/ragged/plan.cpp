// The host never reads the offsets, so one plan serves every distribution of lengths.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/ragged/arguments.hpp"
#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {
namespace {

/// For unchecked offsets, enough for any total up to this one. Some may then be empty.
Size tile_count(const sf::RaggedArguments<Size>& arguments, Size total, bool checked) {
  if (checked) return ceil_divide(total, arguments.tile_size(total));
  const Size small =
      smaller(ceil_divide(total, arguments.least_tile_size), tuning::wanted_tiles + 1);
  return smaller(larger(ceil_divide(total, arguments.most_tile_size), small), arguments.most_tiles);
}

/// Fetching from a staging array costs more than a light map does, so one that makes more values
/// than it reads is left to the folds. It has no gather, and so is safe on what lies past a
/// segment's end. Without this, maximum segment sum takes 14 to 29% longer on a Zen 5.
bool stages_inputs(const StageInfo& info) {
  RecordLayout inputs;
  for (const Access& access : info.layout.accesses) {
    if (!access.per_element) continue;
    for (const AccessField& field : access.fields) inputs.members.push_back(field.type);
  }
  const PhaseInfo& phase = info.total;
  return info.phases.size() == 1 && !phase.gathers && !phase.scans && !phase.writes_elements &&
         !phase.uses_segment && phase.element_cost - phase.combine_cost < tuning::light_map_cost &&
         inputs.packed_bytes(4) < phase.item.packed_bytes(4);
}

Kernel batch_kernel(const CpuStage& stage, bool saves) {
  const StageInfo& info = stage.info;
  const bool drops_empty = !info.total.writes_segments &&
                           std::ranges::all_of(info.layout.accesses, &Access::per_element);
  // See `BatchFolder::listed_states`. A lane holds a saved byte in a word.
  const Size workspace =
      (saves ? sf::saved_registers * stage.cpu.vector_bytes * info.saved_bytes : 0) +
      (tuning::batch_groups + 1) * stage.bytes(&PhaseInfo::state) + 64 +
      sf::staging_registers * Size(stage.bytes(&PhaseInfo::item));
  return {.header = "cpu/ragged/kernel.hpp",
          .name = "ragged",
          .config = {{"all_commute", !stage.ordered},
                     {"reduces", info.total.reduces},
                     {"drops_empty", drops_empty},
                     {"stages_inputs", stages_inputs(info)}},
          .shared_bytes = workspace};
}

}  // namespace

StagePlan plan_ragged(const CpuStage& stage) {
  const StageInfo& info = stage.info;
  const Size most_registers =
      clamp(smaller(tuning::most_local_bytes /
                        std::max(info.total.local.bytes(), info.total_scan.local.bytes()),
                    tuning::most_strip_cost / (stage.element_cost + 1)),
            1, tuning::most_strip_registers);
  const auto registers =
      static_cast<int>(stage.lanes == 1 ? 1 : stage.strip_registers(most_registers).specialise());
  const bool in_batches = stage.inner == 1 && stage.lanes > 1;
  const bool saves =
      in_batches && !info.total.scans && info.saved_bytes <= tuning::most_saved_bytes;
  Kernel kernel =
      in_batches ? batch_kernel(stage, saves) : Kernel{"cpu/ragged/rows.hpp", "ragged_rows"};
  kernel.config.emplace_back("registers", registers);

  sf::RaggedArguments<Size> arguments = {};
  arguments.strips = stage.strips(registers * stage.lanes);
  const auto size_for = [&](int floats) {
    return larger(stage.elements_worth(floats, arguments.strips.most_columns),
                  tuning::least_tile_size);
  };
  const Size total = info.offsets->span() + info.layout.segment_extents.front();
  arguments.most_elements = info.offsets->span();
  arguments.least_tile_size = size_for(tuning::least_tile_floats);
  arguments.most_tile_size =
      size_for(info.total.scans ? tuning::most_scanned_tile_floats : tuning::most_tile_floats);
  // Each empty tile is a task, so a bound that says little of the total gets few.
  arguments.most_tiles = info.has_loose_bound ? tuning::wanted_tiles : tuning::most_tiles;
  arguments.tiles = tile_count(arguments, total, info.offsets->checked);
  arguments.state_bytes = round_up(registers * CpuStage::bytes(info.total.state, stage.lanes), 64);

  StagePlan plan;
  plan.strategy = Strategy::ragged;
  plan.reason = fmt::format("tiles of {} elements and segment ends; the lanes hold {}",
                            arguments.tile_size(total),
                            in_batches ? "short segments, or share a long one" : "columns");
  const std::int64_t phases = std::ssize(info.phases);
  if (arguments.tiles > 1)
    plan.scratch_bytes = 2 * arguments.tiles * arguments.strips.count *
                         (sf::partial_header_bytes + phases * arguments.state_bytes);
  sf::ChainArguments<Size> chain = {};
  if (info.total.scans && arguments.tiles > 1)
    chain = stage.chain(arguments.tiles * arguments.strips.count, registers, plan, kernel);
  const Problem problem =
      print_problem(info, {.save_values = saves, .lanes_hold_columns = !in_batches});
  for (; arguments.pass < (arguments.tiles > 1 ? 2 * phases : 1); arguments.pass += 1) {
    kernel.blocks = arguments.strips.count * (arguments.pass % 2 == 0 ? arguments.tiles : 1);
    arguments.chain = arguments.pass % 2 == 0 ? chain : sf::ChainArguments<Size>{};
    plan.launches.push_back(stage.launch(problem, kernel, arguments));
  }
  return plan;
}

}  // namespace segfold::codegen::cpu
