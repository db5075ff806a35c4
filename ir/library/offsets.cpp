// Where rows lie once they are joined.
#include "ir/fail.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {

using ir::Id;
using ir::Ids;
using ir::Op;
using enum Primitive;

Value Builder::offsets(const Value& rows) {
  const ir::Tracer tracer(*this, "ragged");
  const Ids shape = program_->shape(tracer.array(rows));
  if (shape.size() < 2) fail("ragged needs an array of rows, of rank 2 or more");
  const Id lengths = shape[1];
  const auto offset = [&](Id row) {
    if ((*program_)[lengths].op != Op::ragged) return tracer.apply(multiply, {row, lengths});
    const auto begin = [&](Id of) {
      return program_->add({Op::segment_begin, Type::i64, {lengths, of}});
    };
    return tracer.apply(Primitive::select,
                        {tracer.apply(less, {row, shape[0]}),
                         tracer.apply(subtract, {begin(row), begin(tracer.size(0))}),
                         program_->add({Op::segments_total, Type::i64, {lengths}})});
  };
  return tracer.wrap(tracer.tabulate({tracer.apply(add, {shape[0], tracer.size(1)})},
                                     [&](const Ids& row) { return Ids{offset(row[0])}; })[0]);
}

}  // namespace segfold::dynamic
