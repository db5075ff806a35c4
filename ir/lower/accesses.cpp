#include "ir/lower/accesses.hpp"

#include <limits>

namespace segfold::ir {

Id Accesses::in_range(Id index, Id extent) {
  const Graph& graph = schedule_.graph;
  const Node& node = graph[index];
  const std::optional<Size> limit = known_value(graph, extent);
  const auto is_clipped = [&] {
    return !(limit && linear_.of(index)) && bounds_.is_ordered(no_node, index) &&
           bounds_.is_ordered(index, extent, 1);
  };
  if ((node.op == Op::axis && node.operands[0] == extent) ||
      (limit && linear_.is_within(index, *limit)) || is_clipped())
    return scalars_.constant(true);
  if (!limit) {
    return scalars_.apply(
        Primitive::bit_and,
        {scalars_.apply(Primitive::less_equal, {scalars_.constant(std::int64_t{0}), index}),
         scalars_.apply(Primitive::less, {index, extent})});
  }
  // Without its sign a negative index is past any limit. Narrow indices are compared narrow.
  const Type source = node.is(Primitive::cast) ? graph[node.operands[0]].type : Type::i64;
  const bool narrow = is_integer(source) && size_of(source) <= 4 &&
                      *limit <= std::numeric_limits<std::int32_t>::max();
  const Type type = narrow ? Type::u32 : Type::u64;
  return scalars_.apply(Primitive::less,
                        {scalars_.cast(index, type), scalars_.size(or_zero(*limit), type)});
}

Id Accesses::all_in_range(const Ids& indices, const std::vector<Size>& extents) {
  Id all = scalars_.constant(true);
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    all = scalars_.apply(Primitive::bit_and,
                         {all, in_range(indices[axis], scalars_.size(extents[axis]))});
  }
  return all;
}

Id Accesses::load(std::uint32_t memory, int offset, Type type, const Ids& indices) {
  Ids operands = indices;
  Id guard = scalars_.constant(true);
  for (const Subscript& subscript :
       subscripts_of(schedule_.graph, schedule_.memories[memory], indices))
    guard = scalars_.both(guard, in_range(subscript.index, scalars_.size(subscript.extent)));
  operands.insert(operands.begin(), guard);
  return schedule_.graph.add(
      {Op::load, type, operands, memory, static_cast<std::uint64_t>(offset)});
}

Id Accesses::offset(std::uint32_t memory, Id position) {
  const Offsets& offsets = *schedule_.memories[memory].offsets;
  Id loaded = load(memory, 0, offsets.type, {position});
  if (!offsets.checked && offsets.type == Type::u64) {
    loaded = scalars_.apply(Primitive::minimum, {loaded, scalars_.size(offsets.last, Type::u64)});
  }
  const Id raw = scalars_.cast(loaded, Type::i64);
  if (offsets.checked) return raw;
  const Id above = scalars_.apply(Primitive::maximum, {raw, scalars_.constant(std::int64_t{0})});
  return scalars_.apply(Primitive::minimum, {above, scalars_.size(offsets.last)});
}

Id Accesses::segment_begin(std::uint32_t memory, Id segment) {
  return schedule_.graph.add(
      {Op::segment_begin, Type::i64, {segment, offset(memory, segment)}, memory});
}

Id Accesses::segment_length(std::uint32_t memory, Id segment) {
  const Id zero = scalars_.constant(std::int64_t{0});
  const Id begin = segment_begin(memory, segment);
  const Id next = scalars_.apply(Primitive::add, {segment, scalars_.constant(std::int64_t{1})});
  const Id difference = scalars_.apply(Primitive::subtract, {offset(memory, next), begin});
  const Id length = scalars_.apply(Primitive::select,
                                   {segment_exists(memory, segment),
                                    scalars_.apply(Primitive::maximum, {difference, zero}), zero});
  return schedule_.graph.add({Op::segment_length, Type::i64, {segment, begin, length}, memory});
}

Id Accesses::segment_exists(std::uint32_t memory, Id segment) {
  return in_range(segment, scalars_.size(schedule_.memories[memory].extents[0] - 1));
}

Id Accesses::span(std::uint32_t memory) {
  const Id zero = scalars_.constant(std::int64_t{0});
  const Id last = offset(memory, scalars_.size(schedule_.memories[memory].extents[0] - 1));
  return scalars_.apply(Primitive::maximum,
                        {scalars_.apply(Primitive::subtract, {last, offset(memory, zero)}), zero});
}

Id Accesses::origin(std::uint32_t memory, Id axis) {
  const Id zero = scalars_.constant(std::int64_t{0});
  return schedule_.graph.add(
      {Op::segment_begin, Type::i64, {zero, offset(memory, zero)}, memory, axis});
}

Id Accesses::is_covered(std::uint32_t memory, Id position) {
  const auto begin = [&](Size segment) { return segment_begin(memory, scalars_.size(segment)); };
  return scalars_.both(
      scalars_.apply(Primitive::less_equal, {begin(0), position}),
      scalars_.apply(Primitive::less,
                     {position, begin(schedule_.memories[memory].extents[0] - 1)}));
}

std::uint32_t Accesses::new_offsets(Size count, Size bound) {
  schedule_.memories.push_back({.kind = Memory::Kind::temporary,
                                .element_bytes = sizeof(std::int64_t),
                                .extents = {count + 1},
                                .strides = {sizeof(std::int64_t)},
                                .offsets = Offsets{.checked = false, .last = bound}});
  return schedule_.memories.size() - 1;
}

std::array<Output, 2> Accesses::write_offsets(std::uint32_t memory, Id segment, Id end, Id fault,
                                              Id point_fault) {
  const Id zero = scalars_.constant(std::int64_t{0});
  const Id next = scalars_.apply(Primitive::add, {segment, scalars_.constant(std::int64_t{1})});
  return {Output{{}, {load(memory, 0, Type::i64, {zero}), zero}, fault},
          Output{{segment}, {load(memory, 0, Type::i64, {next}), end}, point_fault}};
}

}  // namespace segfold::ir
