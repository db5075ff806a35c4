// Scalarising: work within each ragged row that becomes work on the elements of all rows.
#include <algorithm>

#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

using enum Primitive;

Scalariser::Range Scalariser::flat_range(const RaggedAxis& rows, std::uint32_t level) {
  const Memory& memory = schedule_.memories[rows.offsets];
  Range range = axis_over(scalars_.size(storage_of(schedule_, rows).length), level);
  range.sources = {
      scalars_.apply(add, {range.index, scalars_.size(memory.offsets->first, Type::i64, no_node)})};
  if (!memory.offsets->checked) range.active = accesses_.is_covered(rows.offsets, range.index);
  return range;
}

std::optional<Id> Scalariser::flatten_keyed(Id keyed_fold, const Range& range) {
  const Fold fold = as_fold(graph_, keyed_fold);
  const std::optional<RaggedAxis> rows = as_ragged(schedule_, fold.axes[0]);
  const std::optional<RaggedAxis> bins = as_ragged(schedule_, fold.bin);
  Ids elements = fold.elements;
  if (!rows || !(bins ? bins->segment == rows->segment : extent_of(graph_, fold.bin).has_value()) ||
      !is_rectangular(graph_, set_difference(graph_.free(keyed_fold), {fold.bin})) ||
      !graph_.free(fold.monoid).empty() || graph_.has_loop(fold.monoid) ||
      contains(graph_.free(scalars_.tuple({scalars_.tuple(elements), fold.key})), fold.bin)) {
    return std::nullopt;
  }
  const Id row_bins = graph_[fold.bin].operands[0];
  const RowStorage all_bins =
      bins ? storage_of(schedule_, *bins)
           : RowStorage{scalars_.apply(multiply, {rows->segment, row_bins}),
                        checked_product(std::array{volume(graph_, {rows->segment}),
                                                   volume(graph_, {fold.bin})})};
  const std::uint32_t level = level_above(set_union(graph_.free(keyed_fold), {fold.axes[0]}));
  const Id bin = axis_over(scalars_.size(all_bins.length), level).index;
  const Range positions = flat_range(*rows, level + 1);
  const Id position = positions.index;
  const Id is_covered = positions.active;
  const RowStorage storage = storage_of(schedule_, *rows);
  const auto flat = [&](Id value) {
    return through_table(schedule_, {.value = value,
                                     .axes = {rows->segment, fold.axes[0]},
                                     .writes = {scalars_.apply(add, {storage.start, fold.axes[0]})},
                                     .extents = {scalars_.size(storage.length)},
                                     .reads = {position},
                                     .is_written = is_covered});
  };
  Id monoid = fold.monoid;
  if (uses_positions(graph_, monoid)) monoid = unchunked(graph_, monoid, elements, range.index);
  std::ranges::transform(elements, elements.begin(), flat);
  const Id key = flat(scalars_.apply(add, {all_bins.start, scalars_.cast(fold.key, Type::i64)}));
  const Id fits = accesses_.in_range(key, scalars_.size(all_bins.length));
  monoid = masked(graph_, monoid, elements, is_covered, position);
  const Id all = graph_.add(
      {Op::fold,
       Type::record,
       {scalars_.tuple({position}), scalars_.tuple(elements), monoid,
        scalars_.apply(Primitive::select, {fits, key, scalars_.constant(std::int64_t{0})}), bin},
       graph_[keyed_fold].index & any_order_flag});
  const Id own_bin = scalars_.apply(add, {all_bins.start, fold.bin});
  Ids results;
  while (results.size() < results_of(graph_, monoid, identity_part).size()) {
    results.push_back(through_table(
        schedule_, {.value = member(all, results.size()),
                    .axes = {bin},
                    .writes = {bin},
                    .extents = {scalars_.size(all_bins.length)},
                    .reads = {own_bin},
                    .is_written = accesses_.in_range(own_bin, scalars_.size(all_bins.length))}));
  }
  return scalars_.tuple(results);
}

std::optional<Scalariser::Range> Scalariser::flat_filter(Id segments) {
  const Id lengths = lengths_of(program_[segments]);
  if (lengths == no_node || !program_.graph().free(segments).empty() ||
      !sizes_.is_known(program_.shape(lengths)[0]))
    return std::nullopt;
  const Id segment = range_over(program_.shape(lengths)[0], {}, 0, {.plain_axis = true}).index;
  const auto length = length_expression(segments, {}, segment);
  if (!length || program_[length->first].op != Op::filter_extent) return std::nullopt;
  const Range row = enumerate(length->first, length->second, 1, {});
  const std::optional<RaggedAxis> rows = as_ragged(schedule_, row.axes[0]);
  if (!rows || rows->segment != segment || row.fault != no_fault_) return std::nullopt;

  Range flat = flat_range(*rows, 1);
  flat.sources.insert(flat.sources.begin(), scalars_.apply(add, {rows->begin, row.axes[0]}));
  const Ids axes{segment, row.axes[0]};
  const Ids mask = scalars_.substitute({row.active, row.point_fault}, axes,
                                       {{flat.sources[0], flat.sources[1]}});
  const Id all = scalars_.tuple(mask);
  // A loop might not end on an element that no segment has.
  if (intersects(graph_.free(all), axes) || usage_[lengths].iterates) return std::nullopt;
  flat.point_fault = scalars_.both(flat.active, mask[1]);
  flat.active = scalars_.both(flat.active, mask[0]);
  return ranked(flat);
}

// It takes one pass, where counting each row and then writing it takes two and a scan of the
// counts.
void Scalariser::flatten_stores(Id segments, const Range& by_segment,
                                std::vector<Output>& outputs) {
  const std::optional<Range> flat = flat_filter(segments);
  if (!flat) return;
  std::vector<Output> flattened;
  for (const Output& output : outputs) {
    const Id fits =
        accesses_.in_range(flat->index, scalars_.size(*sizes_.bound_of_total(segments)));
    const Ids roots = scalars_.substitute(roots_of({&output, 1}), by_segment.axes,
                                          {{by_segment.index, flat->index},
                                           {by_segment.active, scalars_.both(flat->active, fits)},
                                           {flat->sources[0], flat->sources[1]}});
    if (intersects(graph_.free(scalars_.tuple(roots)), by_segment.axes)) return;
    const Ids others = set_difference(output.axes, sorted(by_segment.axes));
    flattened.push_back({set_union(others, flat->axes), {roots[0], roots[1]}, roots[2]});
  }
  outputs = flattened;
}

std::optional<Ids> Scalariser::for_all_segments(const Ids& values, Id picked, Id segment) {
  const Ids& picking = graph_.free(picked);
  std::unordered_map<Id, Id> replacements{{picked, segment}};
  if (graph_[picked].is(Primitive::cast)) {  // the checks of a narrow index use it as it was
    const Id narrow = graph_[picked].operands[0];
    if (is_integer(graph_[narrow].type))
      replacements[narrow] = scalars_.cast(segment, graph_[narrow].type);
  }
  const Ids rewritten = scalars_.substitute(values, picking, replacements);
  bool is_safe = !intersects(graph_.free(scalars_.tuple(rewritten)), picking);
  // What was proven in range for the segments that were picked must be so for all.
  walk(graph_, rewritten, [&](Id id) {
    const Node& node = graph_[id];
    if (!is_safe || !contains(graph_.free(id), segment)) return false;
    if (node.op != Op::load && node.op != Op::lookup) return true;
    const int guard = node.op == Op::load ? 0 : 1;
    std::vector<Size> extents;
    if (node.op == Op::load) extents = schedule_.memories[node.index].extents;
    for (const Id extent : node.op == Op::load ? Ids() : as_table(graph_, node.operands[0]).extents)
      extents.push_back(*known_value(graph_, extent));
    const Ids needed =
        assuming({}, accesses_.all_in_range(
                         {node.operands.begin() + guard + 1, node.operands.end()}, extents))
            .conditions;
    is_safe = set_difference(needed, assuming({}, node.operands[guard]).conditions).empty();
    return true;
  });
  return is_safe ? std::optional(rewritten) : std::nullopt;
}

}  // namespace segfold::ir
