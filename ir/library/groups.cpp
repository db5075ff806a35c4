// `group_by` and `unique`, by sorting. Where it can, trace/regroup.cpp takes the sort out again.
#include "ir/fail.hpp"
#include "ir/library/order.hpp"
#include "ir/sizes.hpp"
#include "ir/trace/regroup.hpp"

namespace segfold::dynamic {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;
using enum Primitive;

Id array_of(const Tracer& tracer, Id length, const std::function<Id(Id)>& element) {
  return tracer.tabulate({length}, [&](const Ids& index) { return Ids{element(index[0])}; })[0];
}

/// Where each run of equal keys begins in their order.
Id run_begins(Builder& builder, const ir::Order& order, const Ids& words, Id length) {
  const Tracer& tracer = order.tracer;
  const Id starts = array_of(tracer, length, [&](Id place) {
    const Id before = tracer.apply(subtract, {place, tracer.size(1)});
    Id differs = tracer.constant(Literal::of(false));
    for (const Id word : words) {
      const Id own =
          tracer.apply(not_equal, {order.element(word, place), order.element(word, before)});
      differs = tracer.apply(bit_or, {differs, own});
    }
    return tracer.apply(Primitive::select, {tracer.apply(equal, {place, tracer.size(0)}),
                                            tracer.constant(Literal::of(true)), differs});
  });
  const Id places = array_of(tracer, length, std::identity());
  return tracer.value(builder.filter({tracer.wrap(places)}, tracer.wrap(starts))[0]);
}

/// The host's bound on the length, if it has a plain one.
std::optional<Id> bound_of(const ir::Program& program, std::optional<Id> length) {
  while (length && !program.is_on_host(*length)) length = ir::enclosing_extent(program, *length);
  return length;
}

Groups group(Builder& builder, const Tracer& tracer, const Values& keys, const Values& values) {
  ir::Program& program = tracer.program();
  for (const Value& key : keys) {
    if (key.rank() == 1) continue;
    fail("{}: the keys must have rank 1, not {}", tracer.operation(), key.rank());
  }
  Ids arrays = tracer.arrays(keys);
  for (const Value& value : values) arrays.push_back(tracer.array(value));
  arrays = tracer.in_step(arrays, 1);
  const Id length = program.shape(arrays[0])[0];
  const auto packed =
      ir::PackedKey::of(tracer, {arrays.begin(), arrays.begin() + std::ssize(keys)});
  Ids words;
  for (const ir::PackedKey& key : packed) words.push_back(key.words);

  const ir::Order order(tracer, words, false);
  const Id begins = run_begins(builder, order, words, length);
  const bool is_outermost = program.graph().free(order.sort).empty();
  // With the filter's own length, groups would be visited at their first keys, and be no segments.
  const Id runs = program.shape(begins)[0];
  const Id count = is_outermost ? tracer.apply(minimum, {runs, length}) : runs;
  const Id lengths = array_of(tracer, count, [&](Id number) {
    const Id next = tracer.apply(add, {number, tracer.size(1)});
    const Id end = tracer.apply(
        Primitive::select, {tracer.apply(less, {next, count}), tracer.at(begins, next), length});
    return tracer.apply(subtract, {end, tracer.at(begins, number)});
  });
  const auto of_groups = [&](const std::function<Id(Id)>& at_place) {
    return array_of(tracer, count, [&](Id number) { return at_place(tracer.at(begins, number)); });
  };
  const ir::Grouping grouping{
      .keys = words[0],
      .sort = order.sort,
      .count = count,
      .segments = program.add({Op::ragged, Type::i64, {lengths}}),
      .positions = array_of(tracer, length, [&](Id place) { return order.position(place); }),
      .distinct = of_groups([&](Id place) { return order.element(words[0], place); }),
      .firsts = of_groups([&](Id place) { return order.position(place); })};
  if (is_outermost && words.size() == 1) program.groupings.push_back(grouping);
  if (const auto bound = bound_of(program, length); bound && is_outermost && !values.empty()) {
    tracer.require(ir::Requirement::Kind::at_most,
                   {program.add({Op::segments_total, Type::i64, {grouping.segments}}), *bound});
  }

  Groups groups;
  for (std::size_t member = 0; member < keys.size(); ++member) {
    const bool unpacks = words.size() == 1 && !is_float(keys[member].type());
    groups.keys.push_back(tracer.wrap(array_of(tracer, count, [&](Id number) {
      return unpacks ? packed[0].unpack(tracer, tracer.at(grouping.distinct, number), member)
                     : tracer.at(arrays[member], tracer.at(grouping.firsts, number));
    })));
  }
  for (const Id array : std::span(arrays).subspan(keys.size())) {
    groups.rows.push_back(tracer.wrap(array_of(tracer, count, [&](Id number) {
      const auto of_segment = [&](Op op) {
        return program.add({op, Type::i64, {grouping.segments, number}});
      };
      const Id begin = is_outermost ? of_segment(Op::segment_begin) : tracer.at(begins, number);
      return array_of(tracer, of_segment(Op::segment_length), [&](Id index) {
        return tracer.at(array, tracer.at(grouping.positions, tracer.apply(add, {begin, index})));
      });
    })));
  }
  return groups;
}

}  // namespace

Groups Builder::group_by(const Values& keys, const Values& arrays) {
  return group(*this, Tracer(*this, "group_by"), keys, arrays);
}

Values Builder::unique(const Values& keys) {
  return group(*this, Tracer(*this, "unique"), keys, {}).keys;
}

}  // namespace segfold::dynamic
