#include "ir/trace/regroup.hpp"

#include <algorithm>
#include <map>

#include "ir/lower/monoids.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/stack_room.hpp"

namespace segfold::ir {
namespace {

class Regrouper {
 public:
  Regrouper(Program& program, const Grouping& grouping)
      : program_(program), graph_(program.graph()), grouping_(grouping) {}

  /// It only adds nodes, unless it succeeds.
  void run() {
    const Id position = variable();
    const Id length = program_.shape(grouping_.keys)[0];
    keys_ = generate(length, position, cast(at(grouping_.keys, position), Type::i64));
    count_ = program_.add({Op::group_count, Type::i64, {keys_}});
    const Id number = variable();
    const Id key = program_.add({Op::group_key, Type::i64, {keys_, number}});
    rewritten_ = {
        {grouping_.count, count_},
        {grouping_.distinct, generate(count_, number, cast(key, program_[grouping_.keys].type))},
        {grouping_.firsts, fold_of(position, position, Primitive::minimum, INT64_MAX)}};
    lengths_ = fold_of(position, size(1), Primitive::add, 0);

    std::vector<Result> results = program_.results;
    std::vector<Requirement> requirements = program_.requirements;
    std::erase_if(requirements, [&](const Requirement& requirement) {
      const Node& first = program_[requirement.values[0]];
      return first.op == Op::segments_total && first.operands[0] == grouping_.segments;
    });
    Ids roots;
    const auto rewrite_all = [&](Ids& values) {
      for (Id& value : values) roots.push_back(value = rewrite(value));
    };
    for (Result& result : results) rewrite_all(result.values);
    for (Requirement& requirement : requirements) rewrite_all(requirement.values);
    bool sorts = false;
    walk(graph_, roots, [&](Id id) { return !(sorts |= id == grouping_.sort); });
    if (sorts || is_refused_) return;
    program_.results = std::move(results);
    program_.requirements = std::move(requirements);
  }

 private:
  using Replacements = std::map<Id, Id>;

  Id variable(Type type = Type::i64) {
    return program_.add({Op::variable, type, {}, graph_.size()});
  }
  Id size(std::int64_t value) {
    return program_.add({Op::constant, Type::i64, {}, 0, std::uint64_t(value)});
  }
  Id tuple(Ids items) { return program_.add({Op::tuple, Type::record, std::move(items)}); }
  Id at(Id array, Id index) { return program_.add({Op::at, program_[array].type, {array, index}}); }
  Id generate(Id extent, Id index, Id body) {
    return program_.add({Op::generate, program_[body].type, {extent, index, body}});
  }
  Id apply(Primitive primitive, Type type, Ids operands) {
    return program_.add({Op::primitive, type, std::move(operands), std::uint32_t(primitive)});
  }
  Id cast(Id value, Type type) {
    return program_[value].type == type ? value : apply(Primitive::cast, type, {value});
  }

  Id with_operands(Id id, Ids operands) {
    Node node = program_[id];
    node.operands = std::move(operands);
    const Id rebuilt = program_.add(std::move(node));
    if (const auto named = program_.operations.find(id); named != program_.operations.end())
      program_.operations.try_emplace(rebuilt, named->second);
    return rebuilt;
  }

  Id keyed(Id position, Id elements, Id monoid) {
    return program_.add({Op::reduce,
                         Type::record,
                         {program_.shape(keys_)[0], position, elements, monoid, at(keys_, position),
                          variable(), count_},
                         by_rank_flag});
  }

  /// One member of a keyed reduction, for all groups.
  Id results_of_keyed(Id reduce, Type type, std::uint32_t member) {
    return generate(count_, as_reduce(program_[reduce]).bin,
                    program_.add({Op::result, type, {reduce}, member}));
  }

  Id fold_of(Id position, Id element, Primitive primitive, std::int64_t identity) {
    const Id pair = variable(Type::record);
    const auto side = [&](std::uint32_t which) {
      return program_.add({Op::component, Type::i64, {pair}, which});
    };
    const Id combine =
        program_.add({Op::lambda,
                      Type::record,
                      {pair, tuple({apply(primitive, Type::i64, {side(0), side(1)})})}});
    const Id monoid = program_.add(
        {Op::monoid, Type::record, {tuple({size(identity)}), combine}, commutative_flag});
    return results_of_keyed(keyed(position, tuple({element}), monoid), Type::i64, 0);
  }

  /// The group whose length this is, or `no_node`.
  Id group_of(Id extent) const {
    const Node& node = program_[extent];
    return node.op == Op::segment_length && node.operands[0] == grouping_.segments
               ? node.operands[1]
               : no_node;
  }

  Id rewrite(Id id) {
    if (id < grouping_.count) return id;
    if (const auto found = rewritten_.find(id); found != rewritten_.end()) return found->second;
    return rewritten_[id] = with_stack_room([&] { return compute(id); });
  }

  Id compute(Id id) {
    const Node& node = program_[id];
    if (id == grouping_.segments) is_refused_ = true;
    if (is_refused_) return id;
    if (group_of(id) != no_node) return at(lengths_, rewrite(group_of(id)));
    if (node.op == Op::result && program_[node.operands[0]].op == Op::reduce) {
      const Id group = group_of(as_reduce(program_[node.operands[0]]).extent);
      const Id all = group == no_node ? no_node : by_key(node.operands[0]);
      if (all != no_node) return at(results_of_keyed(all, node.type, node.index), rewrite(group));
    }
    Ids operands = node.operands;
    for (Id& operand : operands) operand = rewrite(operand);
    return is_refused_ ? id : with_operands(id, std::move(operands));
  }

  /// The reduction of one group as that of all, if it depends on nothing but their elements.
  Id by_key(Id id) {
    if (const auto found = by_key_.find(id); found != by_key_.end()) return found->second;
    const Reduce reduce = as_reduce(program_[id]);
    const bool has_chunks = program_[reduce.monoid].operands.size() > start_part;
    if (reduce.is_keyed() || !graph_.free(reduce.monoid).empty() ||
        (has_chunks && uses_positions(graph_, reduce.monoid)))
      return no_node;
    index_ = reduce.variable;
    place_ = apply(
        Primitive::add, Type::i64,
        {program_.add({Op::segment_begin, Type::i64, program_[reduce.extent].operands}), index_});
    const Id position = position_ = variable();
    Replacements done;
    const Id elements = fuse(reduce.elements, done);
    if (!set_difference(graph_.free(elements), {position}).empty()) return by_key_[id] = no_node;
    return by_key_[id] = keyed(position, rewrite(elements), rewrite(reduce.monoid));
  }

  /// Applies the arrays that a group's element passes through to its index.
  Id fuse(Id id, Replacements& done) {
    if (!contains(graph_.free(id), index_) || id == index_) return id;
    if (const auto found = done.find(id); found != done.end()) return found->second;
    const Node& node = program_[id];
    return done[id] = with_stack_room([&] {
             if (node.op == Op::at && node.operands == Ids{grouping_.positions, place_})
               return position_;
             if (const Id opened = open(id); opened != id) return fuse(opened, done);
             Ids operands = node.operands;
             for (Id& operand : operands) operand = fuse(operand, done);
             return with_operands(id, std::move(operands));
           });
  }

  /// An element of an array that is made by `generate`, as the body of that.
  Id open(Id id) {
    const Node& node = program_[id];
    if (node.op != Op::at || node.operands[0] == grouping_.positions) return id;
    Id array = node.operands[0];
    for (Id opened = open(array); opened != array; opened = open(array)) array = opened;
    // Arrays that are older than the groups stay, so that all reductions share them.
    if (program_[array].op != Op::generate || array < grouping_.count) return id;
    const Generate source = as_generate(program_[array]);
    Replacements replaced{{source.variable, node.operands[1]}};
    const auto is_done = [&](Id part) {
      return replaced.contains(part) || !contains(graph_.free(part), source.variable);
    };
    const auto now = [&](Id part) { return replaced.contains(part) ? replaced[part] : part; };
    walk_up(graph_, source.body, is_done, [&](Id part) {
      Ids operands = program_[part].operands;
      std::ranges::transform(operands, operands.begin(), now);
      replaced[part] = with_operands(part, std::move(operands));
    });
    return now(source.body);
  }

  Program& program_;
  const Graph& graph_;
  Grouping grouping_;
  Id keys_ = no_node;
  Id count_ = no_node;
  Id lengths_ = no_node;
  Replacements rewritten_;
  Replacements by_key_;
  bool is_refused_ = false;
  /// Of the reduction at hand: an index in its group, that place in the order, and in the keys.
  Id index_ = no_node;
  Id place_ = no_node;
  Id position_ = no_node;
};

}  // namespace

void reduce_groups_by_key(Program& program) {
  // A grouping depends only on earlier ones, so rewriting it leaves their nodes as they are.
  for (; !program.groupings.empty(); program.groupings.pop_back())
    Regrouper(program, program.groupings.back()).run();
}

}  // namespace segfold::ir
