#include <map>

#include "ir/fail.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

constexpr std::int64_t temporary_alignment = 256;
/// Past any real memory, and far from overflowing a sum.
constexpr std::int64_t most_temporary_bytes = std::int64_t{1} << 58;

Size padded_bytes(const Memory& memory) {
  const Size bytes = checked_product(memory.extents) * memory.element_bytes;
  return (smaller(bytes, most_temporary_bytes) + temporary_alignment - 1) / temporary_alignment *
         temporary_alignment;
}

}  // namespace

Ids memories_of(const Graph& graph, const Stage& stage) {
  Ids roots = stage.element_axes;
  roots.push_back(stage.key);
  for (const Phase& phase : stage.phases) {
    roots.insert(roots.end(), phase.folds.begin(), phase.folds.end());
    roots.insert(roots.end(), {phase.element_fault, phase.key_fault, phase.segment_fault});
    for (const auto* stores : {&phase.element_stores, &phase.scatters, &phase.segment_stores}) {
      for (const Store& store : *stores) roots.insert(roots.end(), {store.place, store.value});
    }
  }
  Ids memories = own_results(stage);
  if (stage.sort) memories = set_union(sorted(memories), sorted(stage.sort->reads()));
  walk(graph, roots, [&](Id id) {
    if (graph[id].op == Op::load) memories.push_back(graph[id].index);
    return true;
  });
  return memories;
}

void pack_temporaries(Schedule& schedule) {
  // The first and last stage that use each.
  std::map<Id, std::pair<std::size_t, std::size_t>> lives;
  for (std::size_t stage = 0; stage < schedule.stages.size(); ++stage) {
    for (const Id memory : memories_of(schedule.graph, schedule.stages[stage])) {
      if (schedule.memories[memory].kind != Memory::Kind::temporary) continue;
      lives.try_emplace(memory, stage, stage).first->second.second = stage;
    }
  }
  // In each stage, what is born comes before what dies.
  std::multimap<std::pair<std::size_t, bool>, Id> events;
  for (const auto& [memory, life] : lives) {
    events.insert({{{life.first, false}, memory}, {{life.second, true}, memory}});
  }

  std::multimap<Size, Size> free_offsets;  // by size
  for (const auto& [event, index] : events) {
    Memory& memory = schedule.memories[index];
    const Size bytes = padded_bytes(memory);
    if (event.second) {
      free_offsets.emplace(bytes, memory.offset);
    } else if (const auto fit = free_offsets.lower_bound(bytes); fit != free_offsets.end()) {
      memory.offset = free_offsets.extract(fit).mapped();
    } else {
      memory.offset = schedule.temporary_bytes;
      schedule.temporary_bytes += bytes;
    }
    if (schedule.temporary_bytes >= most_temporary_bytes) {
      fail("out of memory: the program's temporary arrays do not fit in any address space");
    }
  }
}

}  // namespace segfold::ir
