#include "ir/trace/folding.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/trace/lambdas.hpp"

namespace segfold::ir {

using dynamic::Monoid;
using dynamic::Value;
using dynamic::Values;

namespace {

Id trace_monoid(const Tracer& tracer, const Monoid& monoid, const Types& element) {
  const ir::Graph& graph = tracer.program().graph();
  const auto& fold = monoid.fold;
  if (!monoid.combine || (fold && !(fold->start && fold->step && fold->close))) {
    fail("{}: the monoid lacks combine, or a function of its chunk fold", tracer.operation());
  }
  Ids parts{trace_tuple(tracer, monoid.identity)};
  const Types state = types_of(graph, parts[0]);
  parts.push_back(trace_lambda(tracer, {state, state},
                               [&](const auto& x) { return monoid.combine(x[0], x[1]); }));
  if (fold) {
    parts.push_back(
        trace_lambda(tracer, {element}, [&](const auto& x) { return fold->start(x[0]); }));
    const Types local = types_of(graph, graph[parts.back()].operands[1]);
    parts.push_back(trace_lambda(tracer, {local, element, {Type::i32}},
                                 [&](const auto& x) { return fold->step(x[0], x[1], x[2][0]); }));
    parts.push_back(trace_lambda(tracer, {local, {Type::i32}, {Type::i64}}, [&](const auto& x) {
      return fold->close(x[0], x[1][0], x[2][0]);
    }));
  }
  const std::uint32_t flags =
      (monoid.commutative ? ir::commutative_flag : 0U) | (monoid.widens ? ir::widens_flag : 0U);
  return tracer.program().add({Op::monoid, Type::record, parts, flags});
}

}  // namespace

Folding::Folding(const Tracer& tracer, const Values& arrays, const Monoid& monoid,
                 const Values& initial, int axis_count)
    : tracer_(tracer),
      monoid_(monoid),
      arrays_(tracer.arrays(arrays)),
      initial_(tracer.values(initial)) {
  for (const Value& array : arrays) {
    if (array.rank() != arrays[0].rank()) {
      fail("{}: the arrays have ranks {} and {}. Take them separately", tracer.operation(),
           arrays[0].rank(), array.rank());
    }
  }
  if (!initial.empty() && (monoid.finish || monoid.of_whole) && !monoid.finish_from &&
      !monoid.join) {
    fail("{}: this reduction takes no initial value", tracer.operation());
  }
  const int rank = std::max(arrays[0].rank() - axis_count, 0);
  for (const Value& value : initial) {
    if (value.rank() > rank) {
      fail("{}: the initial value has rank {}, and may have at most {}", tracer.operation(),
           value.rank(), rank);
    }
  }
}

void Folding::change_arrays(const std::function<Id(Id)>& change) {
  for (Id& array : arrays_) array = change(array);
}

void Folding::split(const Value& segments) {
  arrays_ = tracer_.in_step(arrays_, 1);
  change_arrays([&](Id array) { return tracer_.split(array, tracer_.segments(segments)); });
}

Ids Folding::for_rows(int depth, const std::function<Ids(Folding&)>& body) const {
  Ids both = arrays_;
  both.insert(both.end(), initial_.begin(), initial_.end());
  return tracer_.map(both, depth, [&](const Ids& rows) {
    Folding row = *this;
    row.arrays_.assign(rows.begin(), rows.begin() + std::ssize(arrays_));
    row.initial_.assign(rows.begin() + std::ssize(arrays_), rows.end());
    return body(row);
  });
}

Ids Folding::for_columns(Id position, const std::function<Ids(Folding&)>& body) const {
  const Program& program = tracer_.program();
  Ids extents;
  for (int axis = 1; axis < program.rank(arrays_[0]); ++axis) {
    extents.push_back(with_initial(tracer_.common_extent(arrays_, axis), axis - 1));
  }
  return tracer_.tabulate(extents, [&](const Ids& indices) {
    Folding column = *this;
    column.change_arrays(
        [&](Id array) { return tracer_.at(tracer_.at(array, position), indices); });
    for (const Id index : indices) column.index_initial(index);
    return body(column);
  });
}

Id Folding::with_initial(Id extent, int axis) const {
  const Program& program = tracer_.program();
  for (const Id value : initial_) {
    if (program.rank(value) > axis) extent = tracer_.unify(extent, program.shape(value)[axis]);
  }
  return extent;
}

void Folding::index_initial(Id index) {
  for (Id& value : initial_) {
    if (tracer_.program().rank(value) > 0) value = tracer_.at(value, index);
  }
}

Ids Folding::of_whole(Id length, Id position) const {
  Program& program = tracer_.program();
  Ids columns = arrays_;
  for (Id& column : columns)
    column = program.add({Op::generate, program[column].type, {length, position, column}});
  return tracer_.values(monoid_.of_whole(tracer_.wrap(columns)));
}

Node Folding::node(Op op, Id length, Id position) const {
  if (takes_whole())
    fail("{}: a median or a quantile is no monoid, and has no running value", tracer_.operation());
  const Values elements = tracer_.wrap(arrays_);
  const Id items = trace_tuple(tracer_, monoid_.prepare ? monoid_.prepare(elements) : elements);
  const Id monoid = trace_monoid(tracer_, monoid_, types_of(tracer_.program().graph(), items));
  return {op, Type::record, {length, position, items, monoid}};
}

Ids Folding::finish(const Node& member, Id count) const {
  const Values state = members(tracer_, member, monoid_.identity);
  const Values results = monoid_.finish ? monoid_.finish(state, tracer_.wrap(count)) : state;
  if (initial_.empty()) return tracer_.values(results);
  const Values initial = tracer_.wrap(initial_);
  if (!std::ranges::equal(initial, results, {}, &Value::type, &Value::type)) {
    fail("{}: the initial value must have the result's types", tracer_.operation());
  }
  return tracer_.values(!monoid_.finish       ? monoid_.combine(initial, state)
                        : monoid_.finish_from ? monoid_.finish_from(initial, state)
                                              : monoid_.join(initial, results));
}

}  // namespace segfold::ir
