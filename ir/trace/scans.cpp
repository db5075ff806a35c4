// The builder: a scan is an array of the finished prefixes of a `scan` node.
#include "ir/trace/folding.hpp"

namespace segfold::dynamic {

using ir::Folding;
using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;

namespace {

Ids scan_at(const Tracer& tracer, const Folding& fold, int depth, bool exclusive) {
  return fold.for_rows(depth, [&](const Folding& row) {
    const Id length = row.length();
    return tracer.tabulate({length}, [&](const Ids& place) {
      const Id count =
          exclusive ? place[0] : tracer.apply(Primitive::add, {place[0], tracer.size(1)});
      const Id position = tracer.variable(Type::i64);
      return row.for_columns(position, [&](const Folding& column) {
        const Id scan = tracer.program().add(column.node(Op::scan, length, position));
        return column.finish({Op::prefix, {}, {scan, place[0]}, 0, exclusive ? 1U : 0U}, count);
      });
    });
  });
}

}  // namespace

Values Builder::scan(const Values& arrays, const Monoid& monoid, const Values& initial, int axis) {
  const Tracer tracer(*this, "scan");
  const Folding fold(tracer, arrays, monoid, initial, 1);
  return tracer.wrap(scan_at(tracer, fold, tracer.axis(axis, arrays[0].rank()), false));
}

Values Builder::exclusive_scan(const Values& arrays, const Monoid& monoid, const Values& initial,
                               int axis) {
  const Tracer tracer(*this, "exclusive_scan");
  const Folding fold(tracer, arrays, monoid, initial, 1);
  return tracer.wrap(scan_at(tracer, fold, tracer.axis(axis, arrays[0].rank()), true));
}

Values Builder::segmented_scan(const Values& arrays, const Value& segments, const Monoid& monoid,
                               const Values& initial) {
  const Tracer tracer(*this, "segmented_scan");
  Folding fold(tracer, arrays, monoid, initial, 0);
  fold.split(segments);
  Ids scanned = scan_at(tracer, fold, 1, false);
  for (Id& rows : scanned) rows = tracer.flatten(rows);
  return tracer.wrap(scanned);
}

}  // namespace segfold::dynamic
