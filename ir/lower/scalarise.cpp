#include <algorithm>

#include "ir/accumulators.hpp"
#include "ir/fail.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {
namespace {

/// Each item adds a store to the kernel, and may add arguments to it.
constexpr std::int64_t most_separate_items = 64;

struct Stacking {
  std::ptrdiff_t axis = 0;
  std::int64_t items = 0;
};

std::optional<Stacking> find_stacking(const Program& program, Id array) {
  std::ptrdiff_t axis = 0;
  for (; program[array].op == Op::generate; ++axis) array = program[array].operands[2];
  const std::int64_t items = std::ssize(program[array].operands);
  if (program[array].op != Op::stack || items > most_separate_items) return std::nullopt;
  return Stacking{axis, items};
}

}  // namespace

std::vector<Output> scalarise(const Program& program, const Call& call, const Sizes& sizes,
                              Schedule& schedule) {
  return Scalariser(program, call, sizes, schedule).run();
}

Scalariser::Scalariser(const Program& program, const Call& call, const Sizes& sizes,
                       Schedule& schedule)
    : program_(program),
      call_(call),
      sizes_(sizes),
      graph_(schedule.graph),
      scalars_(graph_),
      accesses_(schedule, call),
      survey_(survey(program)),
      stored_(survey_.size()),
      no_fault_(scalars_.constant(false)) {}

std::vector<Output> Scalariser::run() {
  // An array is found worth storing at its second use, so its first must then be done again.
  std::vector<Output> outputs;
  do {
    newly_stored_.clear();
    lowered_.clear();
    first_uses_.clear();
    outputs = lower_results();
  } while (!newly_stored_.empty());
  return outputs;
}

std::vector<Output> Scalariser::lower_results() {
  std::vector<Output> outputs;
  auto memory = static_cast<std::uint32_t>(program_.parameters.size());
  for (const Result& result : program_.results) {
    // Each item of a stack is stored by itself, so that it can come straight from a finish step.
    Ids shape = program_.shape(result.values[0]);
    const std::optional<Stacking> stacking = find_stacking(program_, result.values[0]);
    if (stacking) shape.erase(shape.begin() + stacking->axis);
    const Nest nest = nest_over(shape, {}, 0, true);
    for (std::int64_t item = 0; item < (stacking ? stacking->items : 1); ++item) {
      Ids indices = nest.indices;
      if (stacking) indices.insert(indices.begin() + stacking->axis, scalars_.constant(item));
      Ids guarded = indices;
      guarded.insert(guarded.begin(), scalars_.constant(true));
      for (std::size_t field = 0; field < result.fields.size(); ++field) {
        const auto [type, offset] = result.fields[field];
        const Lowered element = lower(result.values[field], {}, indices);
        const Id place = graph_.add({Op::load, type, guarded, memory, std::uint64_t(offset)});
        outputs.push_back({sorted(nest.axes), {place, element.value}, element.fault});
      }
    }
    ++memory;
  }
  return outputs;
}

Ids Scalariser::instance(Id id, const Scope& scope) const {
  Ids key{id};
  for (const Id variable : program_.graph().free(id)) {
    key.push_back(std::find_if(scope.rbegin(), scope.rend(), [&](auto& entry) {
                    return entry.first == variable;
                  })->second);
  }
  return key;
}

Ids Scalariser::surroundings(Id id, const Scope& scope) const {
  const Ids key = instance(id, scope);
  return graph_.free(scalars_.tuple({key.begin() + 1, key.end()}));
}

std::uint32_t Scalariser::level_inside(Id id, const Scope& scope) const {
  std::uint32_t level = 0;
  for (const Id outer : surroundings(id, scope)) level = std::max(level, graph_[outer].index + 1);
  return level;
}

Scalariser::Lowered Scalariser::lower(Id id, const Scope& scope, const Ids& indices) {
  Ids key = instance(id, scope);
  Scope own;
  for (const Id variable : program_.graph().free(id))
    own.emplace_back(variable, key[own.size() + 1]);
  key.insert(key.end(), indices.begin(), indices.end());
  if (const auto found = lowered_.find(key); found != lowered_.end()) return found->second;
  if (++steps_ > 4 * std::size_t{max_nodes}) {
    fail("fusing the program takes more than {} steps, which is the limit. Split it in two",
         4 * max_nodes);
  }
  const Lowered result = deeper([&] { return compute(id, own, indices); });
  return lowered_[std::move(key)] = result;
}

Scalariser::Lowered Scalariser::compute(Id id, const Scope& scope, const Ids& indices) {
  const Node& node = program_[id];
  const auto operand = [&](int position) { return lower(node.operands[position], scope); };
  if (node.op == Op::constant) return {graph_.add(node), no_fault_};
  if (sizes_.is_known(id)) return {scalars_.size(sizes_[id], node.type, id + 1), no_fault_};
  switch (node.op) {
    case Op::parameter: {
      if (program_.is_on_host(id)) return {graph_.add(node), no_fault_};
      const int offset = program_.parameters[node.index].fields[node.immediate].offset;
      return {accesses_.load(node.index, offset, node.type, indices), no_fault_};
    }
    case Op::primitive: return primitive(node, scope);
    case Op::variable: return {scope[0].second, no_fault_};
    case Op::component:
      return {scalars_.component(scope[0].second, node.index, node.immediate, node.type),
              no_fault_};
    case Op::result: {
      const Lowered fold = operand(0);
      const Id result = graph_.add({Op::result, node.type, {fold.value}, node.index});
      const auto start = start_of_float_sum(graph_, graph_[fold.value].operands[2], node.index);
      return {start ? scalars_.apply(Primitive::add, {*start, result}) : result, fold.fault};
    }
    case Op::reduce: return reduce(id, scope);
    case Op::generate:
    case Op::concat:
      return is_stored(id, scope, indices) ? look_up(id, scope, indices)
                                           : element(id, scope, indices);
    case Op::at:
    case Op::gather: {
      const Lowered index = operand(1);
      Ids all = indices;
      all.insert(all.begin(), index.value);
      const Lowered result = faulty(lower(node.operands[0], scope, all), index.fault);
      if (node.op == Op::at) return result;
      const Id length = lower(program_.shape(node.operands[0])[0], scope).value;
      return only_if(result, accesses_.in_range(index.value, length));
    }
    case Op::stack: return stack(node, scope, indices);
    case Op::guard: return only_if(faulty(operand(0), operand(1).fault), operand(1).value);
    case Op::segment_begin:
      return {accesses_.segment_begin(parameter_of(id), operand(1).value), operand(1).fault};
    case Op::segment_length:
      return only_if(
          {accesses_.segment_length(parameter_of(id), operand(1).value), operand(1).fault},
          accesses_.segment_exists(parameter_of(id), operand(1).value));
    case Op::flat_extent:
    case Op::outer_index:
    case Op::inner_index: return flat_arithmetic(node.op, operand(0), operand(1));
    default: fail("{} cannot be lowered", name_of(node.op));
  }
}

Scalariser::Lowered Scalariser::faulty(Lowered value, Id fault) const {
  return {value.value, scalars_.either(value.fault, fault)};
}

Scalariser::Lowered Scalariser::only_if(Lowered value, Id condition) const {
  return faulty(value, scalars_.apply(Primitive::bit_not, {condition}));
}

Scalariser::Lowered Scalariser::select(Lowered condition, Lowered a, Lowered b) const {
  return faulty({scalars_.apply(Primitive::select, {condition.value, a.value, b.value}),
                 scalars_.apply(Primitive::select, {condition.value, a.fault, b.fault})},
                condition.fault);
}

Scalariser::Lowered Scalariser::primitive(const Node& node, const Scope& scope) {
  std::vector<Lowered> operands;
  for (const Id operand : node.operands) operands.push_back(lower(operand, scope));
  if (node.is(Primitive::select)) return select(operands[0], operands[1], operands[2]);
  Ids values;
  Id fault = no_fault_;
  for (const Lowered& operand : operands) {
    values.push_back(operand.value);
    fault = scalars_.either(fault, operand.fault);
  }
  return {scalars_.add({Op::primitive, node.type, values, node.index}), fault};
}

Scalariser::Lowered Scalariser::flat_arithmetic(Op op, Lowered a, Lowered b) const {
  const Node& flat = graph_[a.value];
  if (op != Op::flat_extent && flat.op == Op::flat_index &&
      known_value(graph_, flat.operands[2]) == known_value(graph_, b.value)) {
    return {flat.operands[op == Op::outer_index ? 0 : 1], no_fault_};
  }
  const Primitive primitive = op == Op::flat_extent   ? Primitive::multiply
                              : op == Op::outer_index ? Primitive::divide
                                                      : Primitive::remainder;
  return faulty({scalars_.apply(primitive, {a.value, b.value}), a.fault}, b.fault);
}

}  // namespace segfold::ir
