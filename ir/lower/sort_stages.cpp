#include "ir/lower/sort_stages.hpp"

#include <algorithm>

#include "ir/lower/linear.hpp"
#include "ir/lower/passes.hpp"

namespace segfold::ir {
namespace {

struct Copy {
  std::uint32_t from_memory;
  std::uint32_t to_memory;
  Linear from;
  Linear to;
};

/// Takes out the first copy that `replaces` finds a way around.
void drop_copy(Schedule& schedule, const std::function<bool(const Copy&)>& replaces) {
  const Graph& graph = schedule.graph;
  LinearAnalysis linear(schedule);
  for (Stage& stage : schedule.stages) {
    if (stage.phases.size() != 1) continue;
    std::vector<Store>& stores = stage.phases[0].element_stores;
    const auto found = std::ranges::find_if(stores, [&](const Store& store) {
      const auto from =
          graph[store.value].op == Op::load ? linear.address(store.value) : std::nullopt;
      return from && !schedule.memories[graph[store.value].index].values &&
             replaces({graph[store.value].index, graph[store.place].index, *from,
                       *linear.address(store.place)});
    });
    if (found != stores.end()) return void(stores.erase(found));
  }
}

bool reads_source(Sort& sort, const Copy& copy) {
  if (copy.to_memory != sort.keys || copy.from.terms.size() != copy.to.terms.size()) return false;
  // One axis of rows may have any stride.
  Size stride = sort.key_stride;
  const auto outer = std::ranges::count_if(
      copy.to.terms, [&](const auto& term) { return term.second >= sort.key_stride; });
  for (const auto& [atom, coefficient] : copy.to.terms) {
    if (!copy.from.terms.contains(atom)) return false;
    if (outer == 1 && !sort.offsets && coefficient == sort.key_stride) {
      stride = copy.from[atom];
    } else if (copy.from[atom] != coefficient) {
      return false;
    }
  }
  sort.keys = copy.from_memory;
  sort.key_offset = copy.from.constant - copy.to.constant;
  sort.key_stride = stride;
  return true;
}

bool writes_result(Schedule& schedule, std::uint32_t written, const Copy& copy) {
  Memory& own = schedule.memories[written];
  const Memory& result = schedule.memories[copy.to_memory];
  if (copy.from_memory != written || result.kind != Memory::Kind::result ||
      result.element_bytes != own.element_bytes || copy.from.constant != copy.to.constant ||
      copy.from.terms != copy.to.terms ||
      checked_product(own.extents) != checked_product(result.extents))
    return false;
  std::tie(own.kind, own.index, own.misalignment) =
      std::tie(result.kind, result.index, result.misalignment);
  return true;
}

std::ptrdiff_t users_of(const Schedule& schedule, std::uint32_t memory) {
  return std::ranges::count_if(schedule.stages, [&](const Stage& stage) {
    return contains(memories_of(schedule.graph, stage), memory);
  });
}

bool is_idle(const Stage& stage) {
  if (stage.phases.size() != 1) return false;
  const Phase& phase = stage.phases[0];
  return phase.folds.empty() && phase.element_stores.empty() && phase.scatters.empty() &&
         phase.segment_stores.empty() && phase.element_fault == no_node &&
         phase.segment_fault == no_node;
}

}  // namespace

Sort describe_sort(const Schedule& schedule, Id table,
                   const std::function<std::uint32_t(Id)>& memory_of) {
  const Graph& graph = schedule.graph;
  const Table results = as_table(graph, table);
  const Node& node = graph[results.value];
  const Table keys = as_table(graph, node.operands[0]);
  const Id lengths = node.operands[1];
  const Id window = node.operands[2];
  Sort sort{.type = graph[keys.value].type,
            .descending = (node.index & descending_flag) != 0,
            .length = *known_value(graph, keys.extents.back()),
            .keys = memory_of(node.operands[0])};
  for (const Id extent : std::span(keys.extents).first(keys.extents.size() - 1))
    sort.copies *= *known_value(graph, extent);
  sort.key_stride = sort.length * size_of(sort.type);
  if (const auto rows = as_ragged(schedule, keys.axes.back())) sort.offsets = rows->offsets;
  if (graph[lengths].op == Op::table) sort.lengths = memory_of(lengths);
  if (graph[window].type == Type::boolean) return sort;
  sort.window = graph[window].type == Type::i64 ? SortWindow::top : SortWindow::quantile;
  sort.width = *known_value(graph, results.extents.back());
  if (graph[window].op == Op::table) sort.fraction = memory_of(window);
  if (graph[window].type == Type::f64) sort.fraction_bits = graph[window].immediate;
  return sort;
}

void drop_copies_of_sorts(Schedule& schedule) {
  if (std::ranges::none_of(schedule.stages, [](const Stage& stage) { return bool(stage.sort); }))
    return;
  for (Stage& stage : schedule.stages) {
    if (!stage.sort) continue;
    drop_copy(schedule, [&](const Copy& copy) {
      return reads_source(*stage.sort, copy) && users_of(schedule, copy.to_memory) == 1;
    });
    for (const auto& written : {stage.sort->values, stage.sort->positions}) {
      if (written)
        drop_copy(schedule,
                  [&](const Copy& copy) { return writes_result(schedule, *written, copy); });
    }
  }
  std::erase_if(schedule.stages, is_idle);
}

}  // namespace segfold::ir
