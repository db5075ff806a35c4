// The builder: every form of reduction becomes scalar `reduce` nodes under maps.
#include <algorithm>

#include "ir/fail.hpp"
#include "ir/trace/folding.hpp"

namespace segfold {

using ir::Folding;
using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;

dynamic::Values ir::reduce_keyed(dynamic::Builder& builder, const Tracer& tracer,
                                 const dynamic::Value& keys, Folding fold, Id bins,
                                 bool any_order) {
  Program& program = tracer.program();
  const Id key_array = tracer.array(keys);
  if (keys.rank() != 1 || !is_integer(keys.type())) {
    fail("{}: the keys or indices must be integers of rank 1, not {} of rank {}",
         tracer.operation(), name_of(keys.type()), keys.rank());
  }
  const Id length = tracer.unify(program.shape(key_array)[0], fold.length());
  if (program.is_on_host(bins) && program.is_on_host(length)) {
    tracer.require(Requirement::Kind::bins_hold_keys, {bins, length});
  }
  const dynamic::Monoid adds = builder.monoid(Primitive::add, {Type::i64});
  Folding ones(tracer, {keys}, adds, {}, 0);
  ones.change_arrays([&](Id) { return tracer.size(1); });

  bins = fold.with_initial(bins, 0);
  return tracer.wrap(tracer.tabulate({bins}, [&](const Ids& bin) {
    const Id position = tracer.variable(Type::i64);
    const Id key = tracer.cast(tracer.at(key_array, position), Type::i64);
    const auto in_bin = [&](const Folding& column, Id count) {
      Node reduce = column.node(Op::reduce, length, position);
      reduce.operands.insert(reduce.operands.end(), {key, bin[0], bins});
      reduce.index = any_order ? 1 : 0;
      return column.finish({Op::result, {}, {tracer.checked(reduce)}}, count);
    };
    // A count that the monoid's `finish` ignores costs nothing.
    const Id count = in_bin(ones, length)[0];
    fold.index_initial(bin[0]);
    return fold.for_columns(position, [&](const Folding& column) { return in_bin(column, count); });
  }));
}

namespace dynamic {
namespace {

/// Keeps `depth` outer axes, reduces the next `count` as one, and keeps the rest.
Values reduce_at(const Tracer& tracer, const Folding& fold, int depth, int count = 1) {
  return tracer.wrap(fold.for_rows(depth, [&](Folding& row) {
    for (int merged = 1; merged < count; ++merged) {
      row.change_arrays([&](Id array) { return tracer.flatten(array); });
    }
    const Id length = row.length();
    const Id position = tracer.variable(Type::i64);
    return row.for_columns(position, [&](const Folding& column) {
      if (column.takes_whole()) return column.of_whole(length, position);
      const Id reduce = tracer.program().add(column.node(Op::reduce, length, position));
      return column.finish({Op::result, {}, {reduce}}, length);
    });
  }));
}

}  // namespace

Values Builder::reduce(const Values& arrays, const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "reduce");
  return reduce_at(tracer, Folding(tracer, arrays, monoid, initial, 1), 0);
}

Values Builder::reduce_axes(const Values& arrays, const std::vector<int>& axes,
                            const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "reduce");
  Folding fold(tracer, arrays, monoid, initial, static_cast<int>(axes.size()));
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
  fold.change_arrays([&](Id array) { return tracer.transpose(array, permutation); });
  return reduce_at(tracer, fold, rank - count, count);
}

Values Builder::segmented_reduce(const Values& rows, const Monoid& monoid, const Values& initial) {
  const Tracer tracer(*this, "segmented_reduce");
  const Folding fold(tracer, rows, monoid, initial, 1);
  return reduce_at(tracer, fold, rows[0].rank() - 1);
}

Values Builder::segmented_reduce(const Values& arrays, const Value& segments, const Monoid& monoid,
                                 const Values& initial) {
  const Tracer tracer(*this, "segmented_reduce");
  Folding fold(tracer, arrays, monoid, initial, 0);
  fold.split(segments);
  return reduce_at(tracer, fold, 1);
}

Values Builder::reduce_by_index(const Value& keys, const Values& arrays, const Value& bins,
                                const Monoid& monoid, bool any_order, const Values& initial) {
  const Tracer tracer(*this, "reduce_by_index");
  const Id given = tracer.integer(bins);
  const Id count = program_->is_on_host(given)
                       ? tracer.count(bins)
                       : tracer.apply(Primitive::maximum, {given, tracer.size(0)});
  Folding fold(tracer, arrays, monoid, initial, 0);
  if (!fold.takes_whole()) return ir::reduce_keyed(*this, tracer, keys, fold, count, any_order);

  const Monoid adds = this->monoid(Primitive::add, {Type::i64});
  const Value ones = broadcast(constant(Literal::of(std::int64_t{1})), tracer.wrap(fold.length()));
  const Value segments = segments_from_lengths(reduce_by_index(keys, {ones}, bins, adds)[0]);
  const Id order = tracer.value(argsort({keys}));
  fold.change_arrays([&](Id array) {
    return tracer.elementwise({order},
                              [&](const Ids& position) { return tracer.at(array, position); });
  });
  fold.split(segments);
  return reduce_at(tracer, fold, 1);
}

}  // namespace dynamic
}  // namespace segfold
