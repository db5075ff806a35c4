// Scalarising: sorts, and reductions by the rank of a key. Both give tables that a stage of their
// own kind fills.
#include <algorithm>

#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"
#include "ir/lower/tables.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {

Id Scalariser::any_fault(Id id, const Range& range, Id element_fault) {
  const Id any = operator_monoid(graph_, Primitive::bit_or, {Type::boolean});
  return fold(id, range, {no_fault_}, any, element_fault).fault;
}

Scalariser::Lowered Scalariser::sorted_element(Id id, const Scope& outside) {
  const Id sort = program_[id].operands[0];
  const Id keys = program_[sort].operands[0];
  const Id limit = operand_or_none(program_[sort], 1);
  const Id extent = program_.shape(keys)[0];
  const Lowered place = lower(program_[id].operands[1], outside);

  Range range;
  Id length = no_node;
  Id fault = no_node;
  const auto found =
      stored(sort, outside, {extent}, {.one_axis = true, .ragged_axis = true}, {place.value},
             [&](const std::vector<Range>& ranges, const Scope& inside) {
               range = ranges[0];
               const Lowered key = lower(keys, inside, {range.index});
               length = lower(extent, {inside.bindings}).value;
               fault = any_fault(sort, range, key.fault);
               return Lowered{scalars_.tuple({key.value, length}), no_fault_};
             });
  if (!found) return faulty(selected_element(id, outside, place.value), place.fault);

  // The tables below are like that one, but for their last axis.
  const Node& lookup = graph_[found->value];
  const Table given = as_table(graph_, lookup.operands[0]);
  const std::optional<RaggedAxis> rows = as_ragged(schedule_, given.axes.back());
  Ids axes = given.axes;
  Ids writes = given.indices;
  Ids extents = given.extents;
  Ids reads(lookup.operands.begin() + 2, lookup.operands.end());
  const auto table_of = [&](Id value, Id guard) {
    return graph_.add(
        {Op::table,
         Type::record,
         {scalars_.tuple(axes), value, scalars_.tuple(writes), scalars_.tuple(extents), guard}});
  };
  const auto read = [&](Id none_or_lengths, Id window, Id all_keys, Id is_written) {
    const std::uint32_t flags =
        program_[sort].index | (program_[id].index != 0 ? positions_flag : 0U);
    const Id value =
        graph_.add({Op::sorted, program_[id].type, {all_keys, none_or_lengths, window}, flags});
    reads.insert(reads.begin(), {table_of(value, always_), is_written});
    return faulty({graph_.add({Op::lookup, program_[id].type, reads}), fault}, place.fault);
  };
  const Ids& key_and_length = graph_[given.value].operands;
  const Id all_keys = table_of(key_and_length[0], given.guard);
  const std::array whole{axes, writes, extents, reads};

  const Size room = *known_value(graph_, extents.back());
  for (Ids* list : {&axes, &writes, &extents, &reads}) list->pop_back();
  if (rows) {
    writes.push_back(rows->segment);
    extents.push_back(graph_[rows->segment].operands[0]);
    reads.push_back(along_segment(graph_, range.axes[0])->segment);
  }
  const Id lengths = range.active == always_ ? always_ : table_of(key_and_length[1], always_);

  // A few places for each row, unless those would take more room than the rows do.
  const bool is_quantile = limit != no_node && program_[limit].type == Type::f64;
  const Size count = rows ? volume(graph_, {rows->segment}) : 1;
  const bool is_top = limit != no_node && !is_quantile && sizes_.is_known(limit) &&
                      sizes_[limit] > 0 && sizes_[limit] < room &&
                      Real(sizes_[limit]) * Real(count) <= 2 * Real(room + count);
  if (!is_quantile && !is_top) {
    std::tie(axes, writes, extents, reads) = std::tie(whole[0], whole[1], whole[2], whole[3]);
    return read(lengths, always_, all_keys,
                scalars_.both(lookup.operands[1], accesses_.in_range(place.value, length)));
  }
  const Lowered window = lower(limit, {});
  fault = scalars_.either(fault, window.fault);
  extents.push_back(scalars_.size(is_top ? sizes_[limit] : is_float(program_[keys].type) ? 3 : 2));
  writes.push_back(
      axes.emplace_back(axis_over(extents.back(), graph_[given.axes.back()].index).index));
  reads.push_back(place.value);
  std::vector<Size> sizes;
  for (const Id size : extents) sizes.push_back(*known_value(graph_, size));
  const Id fraction = is_top || graph_[window.value].op == Op::constant
                          ? window.value
                          : graph_[through_table(schedule_, {window.value})].operands[0];
  return read(lengths, fraction, all_keys, accesses_.all_in_range(reads, sizes));
}

// A quickselect that moves nothing. It keeps the positions of two keys that the wanted one lies
// between, and tries the position between them that has the greatest hash.
Scalariser::Lowered Scalariser::selected_element(Id id, const Scope& scope, Id place) {
  using enum Primitive;
  const Id sort = program_[id].operands[0];
  const Id keys = program_[sort].operands[0];
  const Id extent = program_.shape(keys)[0];
  const auto m = [&](Primitive primitive, auto... operands) {
    return scalars_.apply(primitive, {operands...});
  };
  const auto number = [&](std::int64_t value) { return scalars_.constant(value); };
  const Id length = lower(extent, scope).value;
  if (const Id limit = operand_or_none(program_[sort], 1);
      limit != no_node && program_[limit].type == Type::f64) {
    const Id last = m(subtract, length, number(1));
    const Id rank = m(multiply, lower(limit, {}).value, scalars_.cast(last, Type::f64));
    place = m(Primitive::select, m(equal, place, number(2)), last,
              m(minimum, m(add, scalars_.cast(rank, Type::i64), place), last));
  }
  const auto key = [&](Id position) {
    const Id value = lower(keys, scope, {position}).value;
    return class_of(graph_[value].type) == halves ? scalars_.cast(value, Type::f32) : value;
  };
  const auto precedes = [&](Id first, Id second) {
    const auto is_less = [&](Id a, Id b) {
      return scalars_.both(m(equal, a, a), scalars_.negated(m(less_equal, b, a)));
    };
    const Id a = key(program_[sort].index != 0 ? second : first);
    const Id b = key(program_[sort].index != 0 ? first : second);
    return scalars_.either(is_less(a, b),
                           scalars_.both(scalars_.negated(is_less(b, a)), m(less, first, second)));
  };
  const std::uint32_t level = std::max(level_inside(sort, scope), level_above(graph_.free(place)));
  const Id variable = graph_.add({Op::variable, Type::record, {}, level});
  const Ids state = scalars_.components(variable, 0, {Type::i64, Type::i64, Type::i64});
  const Range range = range_over(extent, scope, level + 1, {});
  const auto total = [&](Primitive primitive, Id element) {
    const Id monoid = operator_monoid(graph_, primitive, {Type::i64});
    return member(fold(sort, {range.index, range.axes, range.active, no_fault_, no_fault_},
                       {element}, monoid, no_fault_)
                      .value,
                  0);
  };
  const Id none = number(-1);
  const Id is_between =
      scalars_.both(scalars_.either(m(equal, state[0], none), precedes(state[0], range.index)),
                    scalars_.either(m(equal, state[1], none), precedes(range.index, state[1])));
  constexpr std::int64_t positions = (std::int64_t{1} << 42) - 1;
  const Id hash = m(bit_and, m(multiply, range.index, number(0x4f1bbcdcbfa53e0b)),
                    number(INT64_MAX - positions));
  const Id tried =
      m(bit_and, number(positions),
        total(maximum, m(Primitive::select, is_between, m(bit_or, hash, range.index), number(0))));
  const Id rank = total(add, scalars_.cast(precedes(range.index, tried), Type::i64));
  // Each step rules out a position, so their count ends the loop whatever the keys are.
  const Id steps = m(Primitive::select, m(equal, rank, place), length, m(add, state[2], number(1)));
  Id goes_on = scalars_.both(m(less, state[2], length), accesses_.in_range(place, length));
  for (const Id condition : scope.conditions) goes_on = scalars_.both(goes_on, condition);
  const Id search =
      scalars_.iterate(variable, {none, none, number(0)}, goes_on,
                       {m(Primitive::select, m(less_equal, rank, place), tried, state[0]),
                        m(Primitive::select, m(less, place, rank), tried, state[1]), steps});
  const Id position = member(search, 0);
  return {program_[id].index != 0 ? position : lower(keys, scope, {position}).value,
          any_fault(sort, range, lower(keys, assuming(scope, range.active), {range.index}).fault)};
}

Scalariser::Ranks Scalariser::ranks_of(Id id, Id extent,
                                       const std::function<Lowered(const Scope&, Id)>& key_at) {
  const Range range = range_over(extent, {}, 1, {.one_axis = true, .bound = true});
  const Lowered given = key_at(assuming({}, range.active), range.index);
  const Node& node = graph_[given.value];
  const bool is_narrow = node.is(Primitive::cast) && graph_[node.operands[0]].type == Type::i32 &&
                         volume(graph_, range.axes) < UINT32_MAX;
  Id key = is_narrow ? node.operands[0] : given.value;
  const Type type = graph_[key].type;
  const Id any = operator_monoid(graph_, Primitive::bit_or, {Type::boolean, Type::boolean});
  Id has_keys = always_;
  if (range.active != always_) {
    // Dropped elements take the key of one that is kept, and so make no group of their own.
    const Id variable = graph_.add({Op::variable, Type::record});
    const Ids a = scalars_.components(variable, 0, {Type::boolean, type});
    const Ids b = scalars_.components(variable, 1, {Type::boolean, type});
    const Id lowest = scalars_.constant(Literal{type, std::uint64_t{1} << (8 * size_of(type) - 1)});
    const Id greatest = scalars_.monoid(
        variable,
        {{no_fault_, lowest},
         {scalars_.either(a[0], b[0]), scalars_.apply(Primitive::maximum, {a[1], b[1]})}},
        commutative_flag);
    const Id kept = fold(id, range, {always_, key}, greatest, no_fault_).value;
    has_keys = member(kept, 0);
    key = scalars_.apply(Primitive::select, {range.active, key, member(kept, 1)});
  }
  // Nothing else may run along this axis, since kernels stop at the last group.
  const Id room = scalars_.size(larger(volume(graph_, range.axes), 1));
  const Id bin = graph_.add({Op::axis, Type::i64, {room}, 0, no_node - 1});
  const Id stage = graph_.add(
      {Op::fold,
       Type::record,
       {scalars_.tuple(range.axes), scalars_.tuple({no_fault_, no_fault_}), any, key, bin},
       by_rank_fold_flag | reports_flag});
  const Id zero = scalars_.constant(std::int64_t{0});
  const Id count =
      through_table(schedule_, {graph_.add({Op::distinct, Type::i64, {member(stage, 0)}}),
                                {bin},
                                {zero},
                                {scalars_.size(1)},
                                {zero}});
  return {range,
          key,
          bin,
          scalars_.apply(Primitive::select, {has_keys, count, zero}),
          graph_.add({Op::distinct, type, {member(stage, 0)}, 1}),
          any_fault(id, range, given.fault)};
}

Id Scalariser::of_group(const Ranks& ranks, Id value, Id group) {
  const Id room = graph_[ranks.bin].operands[0];
  const Id exists =
      scalars_.both(accesses_.in_range(group, room), accesses_.in_range(group, ranks.count));
  return through_table(schedule_,
                       {value, {ranks.bin}, {ranks.bin}, {room}, {group}, always_, exists});
}

Scalariser::Lowered Scalariser::distinct_keys(Id id, const Scope& scope) {
  const Node& node = program_[id];
  const Id keys = node.operands[0];
  const Ranks ranks = ranks_of(id, program_.shape(keys)[0], [&](const Scope& inside, Id index) {
    return lower(keys, inside, {index});
  });
  if (node.op == Op::group_count) return {ranks.count, ranks.fault};
  const Lowered group = lower(node.operands[1], scope);
  return {scalars_.cast(of_group(ranks, ranks.keys, group.value), Type::i64), group.fault};
}

Scalariser::Lowered Scalariser::reduce_by_rank(Id id, const Scope& outside) {
  const Reduce node = as_reduce(program_[id]);
  Scope inside;
  const Ranks ranks = ranks_of(id, node.extent, [&](const Scope& scope, Id index) {
    inside = scope;
    inside.bindings.emplace_back(node.variable, index);
    return lower(node.key, inside);
  });
  Id fault = no_fault_;
  Ids elements = lower_items(node.elements, inside, fault);
  const std::size_t element_count = elements.size();
  Id monoid = lower_monoid(node.monoid, {}, elements);
  const bool monoid_faults = elements.size() > element_count;
  if (uses_positions(graph_, monoid))
    monoid = unchunked(graph_, monoid, elements, ranks.range.index);
  monoid = masked(graph_, monoid, elements, ranks.range.active, ranks.range.index);
  const Id all = graph_.add(
      {Op::fold,
       Type::record,
       {scalars_.tuple(ranks.range.axes), scalars_.tuple(elements), monoid, ranks.key, ranks.bin},
       by_rank_fold_flag});
  const Id group = lower(node.bin, outside).value;
  Ids results;
  while (results.size() < results_of(graph_, monoid, identity_part).size())
    results.push_back(of_group(ranks, member(all, results.size()), group));
  return faulty({scalars_.tuple(results), any_fault(id, ranks.range, fault)},
                monoid_faults ? results.back() : no_fault_);
}

}  // namespace segfold::ir
