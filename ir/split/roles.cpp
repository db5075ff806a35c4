#include "ir/split/roles.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

using enum Role::Kind;

constexpr std::string_view needs_data_twice =
    "it needs its data twice: a reduction over the chunks, or their length, is used for each of "
    "their elements, or sets the number of bins. Find that value with an accumulator of its own, "
    "and pass it as an argument";
constexpr std::string_view pairs_elements =
    "it reduces over the chunks once for each of their elements, which needs all of them at once";
constexpr std::string_view uses_position =
    "it computes with an element's position among all chunks, as iota, reverse and scatter do. "
    "Pass the positions as a chunked argument, or use argmin, argmax or top_k";
constexpr std::string_view reads_elsewhere =
    "it reads a chunked array at a place of its own choosing, as an index, slice, append or "
    "reshape does, or splits it by Segments that are not chunked. That place may be in any chunk";
constexpr std::string_view reads_whole_array =
    "an array that is not chunked goes in step with the chunks, or is split by chunked Segments. "
    "Chunk it too";
constexpr std::string_view scans_chunks =
    "it scans across the chunks. Write what the scan feeds as one monoid, or pass each chunk's "
    "last value to the next call as its initial value";
constexpr std::string_view sorts_chunks =
    "it puts all elements of the chunks in order, as sort and quantiles do. So does a top_k or a "
    "group_by of keys wider than 64 bits, and a group_by whose rows are not just reduced";
constexpr std::string_view loops_over_chunks =
    "a loop or a monoid reduces over the chunks, which needs them again at each step. Iterate on "
    "the host, with an accumulator for each step";
constexpr std::string_view ragged_totals =
    "it reduces over the chunks for each element of ragged rows. Join those with concat first";

Role refused(std::string_view reason) { return {.refusal = reason}; }

Role joined(Role a, const Role& b) {
  a.kind = value;
  a.reads_chunk |= b.reads_chunk;
  a.reads_total |= b.reads_total;
  // What is refused beside a sort is usually the library's own code around it.
  if (a.refusal.empty() || b.refusal == sorts_chunks) a.refusal = b.refusal;
  return a;
}

Role with_kind(Role role, Role::Kind kind) {
  role.kind = kind;
  return role;
}

bool binds_index(Op op) { return op == Op::generate || op == Op::reduce || op == Op::scan; }

}  // namespace

Roles::Roles(const Program& program, const std::vector<bool>& is_chunked)
    : program_(program), is_chunked_(is_chunked), extents_(program.graph().size(), no_node) {
  for (Id id = 0; id < extents_.size(); ++id) {
    const Node& node = program[id];
    if (!binds_index(node.op)) continue;
    Id& extent = extents_[node.operands[1]];
    if (extent != node.operands[0] && (extent != no_node || node.operands[0] > node.operands[1]))
      fail("accumulator: a variable ranges over two extents. Give each a number of its own");
    extent = node.operands[0];
  }
  for (Id id = 0; id < extents_.size(); ++id) {
    Role role = classify(id);
    if (role.refusal.empty() && role.reads_chunk && role.reads_total)
      role.refusal = needs_data_twice;
    roles_.push_back(role);
  }
}

Role Roles::as_value(Id id) const {
  const Role& role = roles_[id];
  if (role.kind == position) return joined(role, refused(uses_position));
  return joined(role, {.reads_total = role.is_length()});
}

bool Roles::reduces_chunks(Id id) const {
  return program_[id].op == Op::reduce && roles_[as_reduce(program_[id]).extent].is_length();
}

bool Roles::orders_chunks(Id id) const {
  const Op op = program_[id].op;
  return (op == Op::sort || op == Op::group_count || op == Op::group_key) &&
         has_chunked_rows(program_[id].operands[0]);
}

std::optional<std::pair<Id, Id>> Roles::follows_top(Id id) const {
  const Node& node = program_[id];
  if ((node.op != Op::at && node.op != Op::gather) || !has_chunked_rows(node.operands[0]))
    return std::nullopt;
  const Node* index = &program_[node.operands[1]];
  Id place = operand_or_none(*index, 1);
  if (index->op == Op::at && program_[index->operands[0]].op == Op::generate) {
    const Generate positions = as_generate(program_[index->operands[0]]);
    index = &program_[positions.body];
    if (operand_or_none(*index, 1) != positions.variable) return std::nullopt;
  }
  if (index->op != Op::sorted || index->index != 1 || !orders_chunks(index->operands[0]))
    return std::nullopt;
  return std::pair(index->operands[0], place);
}

Role Roles::classify(Id id) const {
  const Node& node = program_[id];
  const auto operand = [&](int at) -> const Role& { return roles_[node.operands[at]]; };
  if (orders_chunks(id)) return ordering(id);
  if (const auto top = follows_top(id)) {
    const auto is_on_host = [&](Id extent) { return program_.is_on_host(extent); };
    const Ids& shape = program_.shape(node.operands[0]);
    const Id length = program_.shape(program_[top->first].operands[0])[0];
    if (std::all_of(shape.begin() + 1, shape.end(), is_on_host) &&
        (shape[0] == length || (is_on_host(shape[0]) && is_on_host(length))))
      return joined(total(node.operands[0], operand(0)), operand(1));
  }
  switch (node.op) {
    case Op::parameter: return {.reads_chunk = is_chunked_[node.index]};
    case Op::extent:
      return {is_chunked_[node.index] && node.immediate == 0 ? Role::Kind::length : value};
    case Op::ragged:
      if (node.operands.empty()) return is_chunked_[node.index] ? Role{segments, true} : Role{};
      return with_kind(operand(0), has_chunked_rows(node.operands[0]) ? segments : value);
    case Op::variable:
      if (extents_[id] == no_node) return {};
      return with_kind(as_extent(extents_[id]),
                       roles_[extents_[id]].is_length() ? position : value);
    case Op::generate:
    case Op::reduce:
    case Op::scan: return binder(id);
    case Op::at:
    case Op::gather: return indexing(node, has_chunked_rows(node.operands[0]), value);
    case Op::filter_index: return indexing(node, has_chunked_rows(node.operands[0]), position);
    case Op::segment_begin: return indexing(node, operand(0).kind == segments, position);
    case Op::segment_length: return indexing(node, operand(0).kind == segments, value);
    case Op::filter_extent:
      if (has_chunked_rows(node.operands[0])) return length(id, operand(0));
      break;
    case Op::segments_total:
      if (operand(0).kind == segments) return length(id, operand(0));
      break;
    case Op::segments_last:
      if (operand(0).kind == segments) return with_kind(operand(0), position);
      break;
    case Op::flat_extent:
      if (operand(0).is_length() && operand(1).is_fixed())
        return length(id, joined(operand(0), operand(1)));
      break;
    case Op::outer_index:
    case Op::inner_index:
      if (operand(0).kind != position) break;
      return with_kind(joined(operand(0), of_operands(node, 1)),
                       node.op == Op::outer_index ? position : value);
    case Op::guard:
      if (!checks_lengths(node)) break;
      return length(id, joined(roles_[program_[node.operands[1]].operands[0]],
                               roles_[program_[node.operands[1]].operands[1]]));
    case Op::primitive:
      // An element of a ragged row.
      if (node.is(Primitive::add) && program_[node.operands[0]].op == Op::segment_begin &&
          operand(0).kind == position)
        return with_kind(joined(operand(0), of_operands(node, 1)), position);
      break;
    default: break;
  }
  return of_operands(node, 0);
}

Role Roles::of_operands(const Node& node, std::size_t first) const {
  Role role;
  for (const Id operand : std::span(node.operands).subspan(first))
    role = joined(role, as_value(operand));
  return role;
}

Role Roles::as_extent(Id id) const {
  return roles_[id].is_length() ? joined(roles_[id], {.reads_chunk = true}) : as_value(id);
}

Role Roles::binder(Id id) const {
  const Node& node = program_[id];
  Node own = node;
  // The bins of groups follow from their keys.
  if (node.op == Op::reduce && (node.index & by_rank_flag) != 0) own.operands.resize(5);
  const Role parts = joined(of_operands(own, 2), as_extent(node.operands[0]));
  if (node.op == Op::generate || !roles_[node.operands[0]].is_length()) return parts;
  if (node.op == Op::scan) return joined(parts, refused(scans_chunks));
  return joined(total(id, parts), {.reads_total = true});
}

Role Roles::indexing(const Node& node, bool is_chunked, Role::Kind gives) const {
  const Role& index = roles_[node.operands[1]];
  const Role both = joined(roles_[node.operands[0]], index);
  if (is_chunked != (index.kind == position))
    return joined(both, refused(is_chunked ? reads_elsewhere : reads_whole_array));
  return is_chunked ? with_kind(both, gives) : of_operands(node, 0);
}

Role Roles::ordering(Id id) const {
  const Node& node = program_[id];
  const Id last = node.operands.back();
  const bool is_top = node.operands.size() == 2 && node.index == 1 && program_.is_on_host(last) &&
                      roles_[last].is_fixed();
  if (node.op == Op::sort && !is_top) return refused(sorts_chunks);
  const Role keys = total(node.operands[0], roles_[node.operands[0]]);
  return joined(joined(keys, of_operands(node, 1)), {.reads_total = true});
}

Role Roles::total(Id id, Role parts) const {
  if (parts.reads_total) parts = joined(parts, refused(needs_data_twice));
  // Its state is an array over its free variables.
  for (const Id variable : program_.graph().free(id)) {
    const Id extent = extents_[variable];
    parts = joined(parts, refused(extent == no_node                        ? loops_over_chunks
                                  : roles_[variable].reads_chunk           ? pairs_elements
                                  : !program_.graph().free(extent).empty() ? ragged_totals
                                                                           : ""));
  }
  return refused(parts.refusal);
}

Role Roles::length(Id id, Role parts) const {
  return with_kind(total(id, parts), Role::Kind::length);
}

/// Whether it is what the builder makes of a length that must equal another, or not be negative.
bool Roles::checks_lengths(const Node& guard) const {
  const Node& chosen = program_[guard.operands[0]];
  const Node& test = program_[guard.operands[1]];
  if (!chosen.is(Primitive::select) || chosen.operands[0] != guard.operands[1] ||
      !roles_[chosen.operands[1]].is_length() || !contains(test.operands, chosen.operands[1]))
    return false;
  if (test.is(Primitive::less_equal)) return is_constant(program_.graph(), test.operands[0], 0);
  return test.is(Primitive::equal) &&
         std::ranges::all_of(test.operands, [&](Id id) { return roles_[id].is_length(); });
}

bool Roles::has_chunked_rows(Id array) const {
  return roles_[program_.shape(array)[0]].is_length();
}

}  // namespace segfold::ir
