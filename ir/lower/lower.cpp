#include <map>

#include "ir/accumulators.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/sort_stages.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

void add_memory(Schedule& schedule, Memory::Kind kind, std::size_t index, const Operand& operand,
                int element_bytes, int rank) {
  schedule.memories.push_back({kind,
                               static_cast<int>(index),
                               element_bytes,
                               {operand.extents.begin(), operand.extents.begin() + rank},
                               {operand.strides.begin(), operand.strides.begin() + rank},
                               operand.misalignment});
}

/// Two runs of a scan may round differently, so one that several phases would run is stored
/// instead.
bool store_repeated_scans(const Schedule& schedule, std::set<std::uint64_t>& names) {
  const std::size_t before = names.size();
  std::map<std::uint64_t, const Phase*> phases;
  for (const Stage& stage : schedule.stages) {
    for (const Phase& phase : stage.phases) {
      for (const Id scan : phase.scans) {
        const std::uint64_t name = schedule.graph[scan].immediate;
        if (phases.try_emplace(name, &phase).first->second != &phase &&
            may_round(schedule.graph, as_fold(schedule.graph, scan).monoid))
          names.insert(name);
      }
    }
  }
  return names.size() > before;
}

}  // namespace

std::vector<std::uint32_t> own_results(const Stage& stage) {
  return stage.sort ? stage.sort->writes() : listed({stage.group_count, stage.group_keys});
}

Ids element_roots(const Graph& graph, const Stage& stage, const Phase& phase) {
  Ids roots;
  const auto append = [&](const Ids& ids) { roots.insert(roots.end(), ids.begin(), ids.end()); };
  for (const Id fold : phase.folds) append(as_fold(graph, fold).elements);
  append({stage.key, phase.element_fault, phase.key_fault});
  for (const Store& store : phase.element_stores) roots.push_back(store.value);
  for (const Store& store : phase.scatters) {
    append(graph[store.place].operands);
    roots.push_back(store.value);
  }
  return roots;
}

Ids segment_roots(const Phase& phase) {
  Ids roots{phase.segment_fault};
  for (const Store& store : phase.segment_stores) roots.push_back(store.value);
  return roots;
}

std::vector<std::span<Output>> records_of(const Graph& graph, std::vector<Output>& outputs) {
  const auto memory_of = [&](const Output& output) {
    return output.store.place == no_node ? no_node : graph[output.store.place].index;
  };
  std::vector<std::span<Output>> records;
  for (Output& output : outputs) {
    const bool continues = !records.empty() && memory_of(output) != no_node &&
                           memory_of(output) == memory_of(records.back()[0]) &&
                           output.axes == records.back()[0].axes;
    if (!continues) records.emplace_back(&output, 0);
    records.back() = {records.back().data(), records.back().size() + 1};
  }
  return records;
}

Ids roots_of(std::span<const Output> outputs) {
  Ids roots;
  for (const Output& output : outputs)
    roots.insert(roots.end(), {output.store.place, output.store.value, output.fault});
  return roots;
}

Schedule lower(const Program& program, const Call& call, const FusionRule& fuses,
               const Observer& observe) {
  Schedule schedule;
  Sizes sizes(program, call.arguments);
  for (std::size_t index = 0; index < program.parameters.size(); ++index) {
    const Parameter& parameter = program.parameters[index];
    const Operand& operand = call.arguments[index];
    add_memory(schedule, Memory::Kind::argument, index, operand,
               parameter.is_segments ? size_of(operand.offsets.type) : parameter.element.bytes,
               parameter.is_segments ? 1 : parameter.rank);
    if (parameter.is_segments) schedule.memories.back().offsets = operand.offsets;
  }
  for (std::size_t index = 0; index < program.results.size(); ++index) {
    const Result& result = program.results[index];
    add_memory(schedule, Memory::Kind::result, index, call.results[index], result.element.bytes,
               program.rank(result.values[0]));
    for (int axis = 0; const Id extent : program.shape(result.values[0])) {
      const Size capacity = call.results[index].extents[axis++];
      if (sizes.is_known(extent)) continue;
      const std::optional<Size> bound = sizes.bound(extent);
      if (!bound || capacity < *bound) sizes.limit(extent, capacity);
    }
  }

  const auto after = [&](Pass pass) {
    if (observe) observe(pass, schedule);
  };
  scalarise(program, sizes, schedule);
  after(Pass::scalarise);
  const std::vector<Output> outputs = schedule.outputs;
  const std::size_t memories = schedule.memories.size();
  std::set<std::uint64_t> stored_scans;
  do {
    schedule.outputs = outputs;
    schedule.memories.resize(memories);
    schedule.stages.clear();
    flatten(schedule, stored_scans);
    after(Pass::flatten);
    place_folds(schedule, stored_scans);
    after(Pass::place_folds);
    form_stages(schedule, fuses);
    after(Pass::form_stages);
  } while (store_repeated_scans(schedule, stored_scans));
  drop_copies_of_sorts(schedule);
  pack_temporaries(schedule);
  after(Pass::pack_temporaries);
  return schedule;
}

}  // namespace segfold::ir
