#include "ir/lower/tables.hpp"

#include <algorithm>

namespace segfold::ir {

Id through_table(Schedule& schedule, TableUse use) {
  Graph& graph = schedule.graph;
  const Scalars scalars(graph);
  if (graph[use.value].op == Op::constant) return use.value;
  for (Id* condition : {&use.is_kept, &use.is_written}) {
    if (*condition == no_node) *condition = scalars.constant(true);
  }
  const Ids all = graph.free(
      scalars.tuple({use.value, scalars.tuple(use.axes), scalars.tuple(use.writes), use.is_kept}));
  const Ids outer = by_level(graph, set_difference(all, sorted(use.axes)));

  // A position stands for both a ragged axis and the one that counts its segments.
  Ids indexed = outer;
  for (const Id axis : all) {
    if (const auto ragged = as_ragged(schedule, axis)) std::erase(indexed, ragged->segment);
  }
  Ids places;
  Ids extents;
  for (const Id axis : indexed) {
    const std::optional<RaggedAxis> ragged = as_ragged(schedule, axis);
    const RowStorage storage =
        ragged ? storage_of(schedule, *ragged)
               : RowStorage{scalars.constant(std::int64_t{0}), volume(graph, {axis})};
    places.push_back(scalars.apply(Primitive::add, {storage.start, axis}));
    extents.push_back(scalars.size(storage.length));
  }
  const auto joined = [](Ids first, const Ids& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const Id table = graph.add({Op::table,
                              Type::record,
                              {scalars.tuple(joined(outer, use.axes)), use.value,
                               scalars.tuple(joined(places, use.writes)),
                               scalars.tuple(joined(extents, use.extents)), use.is_kept}});
  return graph.add({Op::lookup, graph[use.value].type,
                    joined({table, use.is_written}, joined(places, use.reads))});
}

Size longest_extent(const Schedule& schedule) {
  Size longest = 0;
  for (const Memory& memory : schedule.memories) {
    if (memory.kind > Memory::Kind::result) continue;
    for (const Size extent : memory.extents) longest = larger(longest, extent);
  }
  return longest;
}

bool can_store(const Schedule& schedule, const Ids& axes) {
  if (!can_stage(schedule, axes)) return false;
  return std::ranges::all_of(axes, [&](Id axis) {
    const std::optional<RaggedAxis> ragged = as_ragged(schedule, axis);
    const Offsets* offsets = ragged ? &*schedule.memories[ragged->offsets].offsets : nullptr;
    return offsets == nullptr || offsets->checked || offsets->last <= longest_extent(schedule);
  });
}

Ids by_level(const Graph& graph, Ids axes) {
  std::ranges::stable_sort(axes, {}, [&](Id axis) { return graph[axis].index; });
  return axes;
}

}  // namespace segfold::ir
