// The builder: every form of reduction becomes scalar `reduce` nodes under maps.
#include <algorithm>

#include "ir/fail.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;

namespace {

using Types = std::vector<Type>;

Id tuple(const Tracer& tracer, const Values& items) {
  return tracer.program().add({Op::tuple, Type::record, tracer.values(items)});
}

Id trace_lambda(const Tracer& tracer, const std::vector<Types>& signature,
                const std::function<Values(const std::vector<Values>&)>& body) {
  ir::Program& program = tracer.program();
  const Id variable = tracer.variable(Type::record);
  std::vector<Values> arguments(signature.size());
  for (std::uint32_t argument = 0; argument < signature.size(); ++argument) {
    for (const Type type : signature[argument]) {
      const Id component =
          program.add({Op::component, type, {variable}, argument, arguments[argument].size()});
      arguments[argument].push_back(tracer.wrap(component));
    }
  }
  return program.add({Op::lambda, Type::record, {variable, tuple(tracer, body(arguments))}});
}

Id trace_monoid(const Tracer& tracer, const Monoid& monoid, const Types& element) {
  const ir::Graph& graph = tracer.program().graph();
  const auto& fold = monoid.fold;
  if (!monoid.combine || (fold && !(fold->start && fold->step && fold->close))) {
    fail("{}: the monoid lacks combine, or a function of its chunk fold", tracer.operation());
  }
  Ids parts{tuple(tracer, monoid.identity)};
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

/// What one `reduce` node runs over. `keyed` holds its last three operands, if it has them.
struct Range {
  Id extent;
  Id variable;
  Ids keyed = {};
  bool any_order = false;
};

Values states(const Tracer& tracer, const Range& range, Values elements, const Monoid& monoid) {
  ir::Program& program = tracer.program();
  if (monoid.prepare) elements = monoid.prepare(elements);
  const Id items = tuple(tracer, elements);
  Ids operands{range.extent, range.variable, items,
               trace_monoid(tracer, monoid, types_of(program.graph(), items))};
  operands.insert(operands.end(), range.keyed.begin(), range.keyed.end());
  const Id reduce = program.add({Op::reduce, Type::record, operands, range.any_order ? 1U : 0U});
  Values state;
  for (const Value& member : monoid.identity) {
    const auto position = static_cast<std::uint32_t>(state.size());
    state.push_back(tracer.wrap(program.add({Op::result, member.type(), {reduce}, position})));
  }
  return state;
}

/// Reduces the outer axis of `arrays`, once for each position of their other axes. With
/// `keeps_state`, the unfinished state follows the results.
Ids reduce_columns(Builder& builder, const Tracer& tracer, const Range& range, const Ids& arrays,
                   const Monoid& monoid, bool keeps_state = false) {
  const ir::Program& program = tracer.program();
  Ids kept;
  for (int axis = 1; axis < program.rank(arrays[0]); ++axis) {
    kept.push_back(tracer.common_extent(arrays, axis));
  }
  return tracer.tabulate(kept, [&](const Ids& column) {
    Values elements;
    for (const Id array : arrays) {
      elements.push_back(tracer.wrap(tracer.at(tracer.at(array, range.variable), column)));
    }
    const Values state = states(tracer, range, elements, monoid);
    if (!monoid.finish) return tracer.values(state);
    const Value count = range.keyed.empty()
                            ? tracer.wrap(range.extent)
                            : states(tracer, range, {tracer.wrap(tracer.size(1))},
                                     builder.monoid(Primitive::add, {Type::i64}))[0];
    Values results = monoid.finish(state, count);
    if (keeps_state) results.insert(results.end(), state.begin(), state.end());
    return tracer.values(results);
  });
}

Ids arrays_of_one_rank(const Tracer& tracer, const Values& arrays) {
  Ids ids = tracer.arrays(arrays);
  for (const Value& array : arrays) {
    if (array.rank() != arrays[0].rank()) {
      fail("{}: the arrays have ranks {} and {}. Reduce them separately", tracer.operation(),
           arrays[0].rank(), array.rank());
    }
  }
  return ids;
}

bool joins_state(const Monoid& monoid, const Values& initial) {
  return !initial.empty() && monoid.finish && monoid.finish_from;
}

Ids join_initial(const Tracer& tracer, Ids results, const Monoid& monoid, const Values& initial) {
  if (initial.empty()) return results;
  const ir::Program& program = tracer.program();
  Combine join = monoid.finish ? monoid.join : monoid.combine;
  Ids joined = results;
  if (joins_state(monoid, initial)) {
    join = monoid.finish_from;
    joined.assign(results.end() - std::ssize(monoid.identity), results.end());
    results.resize(results.size() - joined.size());
  }
  if (!join) fail("{}: this reduction takes no initial value", tracer.operation());
  const int rank = program.rank(results[0]);
  bool fits = initial.size() == results.size();
  for (std::size_t member = 0; fits && member < initial.size(); ++member) {
    fits =
        initial[member].type() == program[results[member]].type && initial[member].rank() <= rank;
  }
  if (!fits) {
    fail("{}: the initial value must have the result's types, and at most its rank of {}",
         tracer.operation(), rank);
  }
  Ids both = tracer.values(initial);
  both.insert(both.end(), joined.begin(), joined.end());
  return tracer.map(both, rank, [&](const Ids& scalars) {
    const Values values = tracer.wrap(scalars);
    const auto middle = values.begin() + std::ssize(initial);
    return tracer.values(join({values.begin(), middle}, {middle, values.end()}));
  });
}

/// Keeps `depth` outer axes, reduces the next `count` as one, and keeps the rest.
Values reduce_at(Builder& builder, const Tracer& tracer, const Ids& arrays, int depth, int count,
                 const Monoid& monoid, const Values& initial) {
  const Ids results = tracer.map(arrays, depth, [&](Ids rows) {
    for (Id& row : rows) {
      for (int merged = 1; merged < count; ++merged) row = tracer.flatten(row);
    }
    const Range range{tracer.common_extent(rows, 0), tracer.variable(Type::i64)};
    return reduce_columns(builder, tracer, range, rows, monoid, joins_state(monoid, initial));
  });
  return tracer.wrap(join_initial(tracer, results, monoid, initial));
}

}  // namespace

Values Builder::reduce(const Values& arrays, const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "reduce");
  return reduce_at(*this, tracer, arrays_of_one_rank(tracer, arrays), 0, 1, monoid, initial);
}

Values Builder::reduce_axes(const Values& arrays, const std::vector<int>& axes,
                            const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "reduce");
  Ids ids = arrays_of_one_rank(tracer, arrays);
  const int rank = arrays[0].rank();
  std::vector<bool> reduced(rank);
  for (const int axis : axes) reduced[tracer.axis(axis, rank)] = true;
  const auto count = static_cast<int>(std::count(reduced.begin(), reduced.end(), true));
  if (count == 0 || count != std::ssize(axes)) {
    fail("reduce: name at least one axis and none twice, not ({})", fmt::join(axes, ", "));
  }
  std::vector<int> permutation;
  for (const bool group : {false, true}) {
    for (int axis = 0; axis < rank; ++axis) {
      if (reduced[axis] == group) permutation.push_back(axis);
    }
  }
  for (Id& id : ids) id = tracer.transpose(id, permutation);
  return reduce_at(*this, tracer, ids, rank - count, count, monoid, initial);
}

Values Builder::segmented_reduce(const Values& rows, const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "segmented_reduce");
  const Ids ids = arrays_of_one_rank(tracer, rows);
  return reduce_at(*this, tracer, ids, rows[0].rank() - 1, 1, monoid, initial);
}

Values Builder::segmented_reduce(const Values& arrays, const Value& segments, const Monoid& monoid,
                                 const Values& initial) {
  const Tracer tracer(*this, "segmented_reduce");
  Ids rows = arrays_of_one_rank(tracer, arrays);
  tracer.common_extent(rows, 0);
  for (Id& row : rows) row = tracer.split(row, tracer.segments(segments));
  return reduce_at(*this, tracer, rows, 1, 1, monoid, initial);
}

Values Builder::reduce_by_index(const Value& keys, const Values& arrays, const Value& bins,
                                const Monoid& monoid, bool any_order) {
  const Tracer tracer(*this, "reduce_by_index");
  const Ids values = arrays_of_one_rank(tracer, arrays);
  const Id key_array = tracer.array(keys);
  if (keys.rank() != 1 || !is_integer(keys.type())) {
    fail("reduce_by_index: the keys must be integers of rank 1, not {} of rank {}",
         name_of(keys.type()), keys.rank());
  }
  const Id length = tracer.unify(program_->shape(key_array)[0], tracer.common_extent(values, 0));
  const Id bin_count = tracer.count(bins);
  if (program_->is_on_host(bin_count) && program_->is_on_host(length)) {
    tracer.require(ir::Requirement::Kind::bins_hold_keys, {bin_count, length});
  }
  return tracer.wrap(tracer.tabulate({bin_count}, [&](const Ids& bin) {
    const Id position = tracer.variable(Type::i64);
    const Id key = tracer.cast(tracer.at(key_array, position), Type::i64);
    return reduce_columns(*this, tracer, {length, position, {key, bin[0], bin_count}, any_order},
                          values, monoid);
  }));
}

}  // namespace segfold::dynamic
