#include "ir/interpret.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cmath>
#include <map>

#include "ir/accumulators.hpp"
#include "ir/fail.hpp"
#include "ir/faults.hpp"
#include "ir/primitives.hpp"
#include "ir/sizes.hpp"
#include "ir/stack_room.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

enum Fault : std::uint8_t { index_fault = 1, key_fault = 2 };

struct Scalar {
  Literal literal;
  std::uint8_t faults = 0;

  std::int64_t index() const { return literal.as<std::int64_t>(); }
};

// Allocating these would be most of the interpreter's time.
using Scalars = boost::container::small_vector<Scalar, 4>;
using Indices = boost::container::small_vector<std::int64_t, 8>;

Scalar size(std::int64_t value, std::uint8_t faults = 0) { return {Literal::of(value), faults}; }

class Interpreter {
 public:
  Interpreter(const Program& program, const std::vector<HostArray>& arguments)
      : program_(program), arguments_(arguments), bindings_(program.graph().size()) {
    for (Id id = 0; id < program.graph().size(); ++id)
      recent_.push_back({&program[id], program.graph().free(id)});
  }

  /// The element of `id` at `indices`, which are stored innermost first.
  Scalar element(Id id, const Indices& indices = {}) {
    Recent& recent = recent_[id];
    const auto index_of = [&](Id variable) { return bindings_[variable].index; };
    if (recent.value && recent.indices == indices &&
        std::ranges::equal(recent.scope, recent.free, {}, {}, index_of))
      return *recent.value;
    ++operations;
    recent.value = with_stack_room([&] { return compute(id, indices); });
    recent.scope.resize(recent.free.size());
    std::ranges::transform(recent.free, recent.scope.begin(), index_of);
    recent.indices = indices;
    return *recent.value;
  }

  std::int64_t operations = 0;

 private:
  /// An index, or the arguments of a lambda with a number that tells this call from others.
  struct Binding {
    std::int64_t index = 0;
    const Scalars* const* arguments = nullptr;
  };

  /// A node's last value, so that shared subexpressions are not repeated.
  struct Recent {
    const Node* node;
    std::span<const Id> free;
    Indices scope = {}, indices = {};
    std::optional<Scalar> value = {};
  };

  struct Positions {
    std::vector<std::int64_t> all;
    std::uint8_t faults = 0;
  };

  template <class Value>
  using Memo = std::map<std::pair<Id, Indices>, Value>;

  template <class Body>
  auto with(Id variable, Binding binding, Body body) {
    std::swap(bindings_[variable], binding);
    auto result = body();
    bindings_[variable] = binding;
    return result;
  }

  Indices scope_of(Id id) const {
    Indices scope;
    for (const Id variable : recent_[id].free) scope.push_back(bindings_[variable].index);
    return scope;
  }

  Scalar compute(Id id, Indices indices) {
    const Node& node = *recent_[id].node;
    const auto operand = [&](int position) { return element(node.operands[position]); };
    switch (node.op) {
      case Op::constant: return {{node.type, node.immediate}};
      case Op::parameter: return read(node, indices);
      case Op::primitive: return primitive(node);
      case Op::variable: return size(bindings_[id].index);
      case Op::component:
        return (*bindings_[node.operands[0]].arguments[node.index])[node.immediate];
      case Op::result: return final_state(node.operands[0])[node.index];
      case Op::prefix: {
        const std::vector<Scalars>& states = prefixes(node.operands[0]);
        const auto count = static_cast<std::size_t>(operand(1).index()) + 1 - node.immediate;
        return count < states.size() ? states[count][node.index] : Scalar{{node.type}, index_fault};
      }
      case Op::filter_extent: {
        const Positions& kept = true_positions(node.operands[0]);
        return size(std::ssize(kept.all), kept.faults);
      }
      case Op::filter_index: {
        const std::vector<std::int64_t>& kept = true_positions(node.operands[0]).all;
        const auto index = static_cast<std::size_t>(operand(1).index());
        return index < kept.size() ? size(kept[index]) : size(0, index_fault);
      }
      case Op::sorted: return sorted_element(node, operand(1));
      case Op::group_count:
      case Op::group_key: {
        const Positions& keys =
            distinct_keys(id, program_.shape(node.operands[0])[0],
                          [&](std::int64_t index) { return element(node.operands[0], {index}); });
        if (node.op == Op::group_count) return size(std::ssize(keys.all), keys.faults);
        const auto rank = static_cast<std::size_t>(operand(1).index());
        return rank < keys.all.size() ? size(keys.all[rank], operand(1).faults)
                                      : size(0, index_fault);
      }
      case Op::extent:
        return size(arguments_[node.index].extents[node.immediate] -
                    (program_.parameters[node.index].is_segments ? 1 : 0));
      case Op::generate: {
        const std::int64_t index = pop(indices);
        return with(node.operands[1], {index}, [&] { return element(node.operands[2], indices); });
      }
      case Op::at:
      case Op::gather: {
        const Scalar index = operand(1);
        const Scalar length = element(program_.shape(node.operands[0])[0]);
        if (index.index() < 0 || index.index() >= length.index()) return {{node.type}, index_fault};
        indices.push_back(index.index());
        Scalar value = element(node.operands[0], indices);
        value.faults |= index.faults | (node.op == Op::gather ? length.faults : 0);
        return value;
      }
      case Op::stack: {
        const std::int64_t index = pop(indices);
        return element(node.operands[index], indices);
      }
      case Op::guard: {
        Scalar value = operand(0);
        value.faults |=
            operand(1).literal.bits != 0 ? operand(1).faults : std::uint8_t{index_fault};
        return value;
      }
      case Op::flat_extent: return primitive(node, Primitive::multiply);
      case Op::outer_index: return primitive(node, Primitive::divide);
      case Op::inner_index: return primitive(node, Primitive::remainder);
      case Op::segment_begin:
      case Op::segment_length: {
        const auto& [all, faults] = offsets(node.operands[0]);
        const auto segment = static_cast<std::size_t>(operand(1).index());
        if (segment >= all.size() - 1) return size(0, index_fault);
        if (node.op == Op::segment_begin) return size(all[segment], operand(1).faults);
        const Id lengths = lengths_of(program_[node.operands[0]]);
        return size(all[segment + 1] - all[segment],
                    operand(1).faults |
                        (lengths == no_node ? 0 : element(lengths, {operand(1).index()}).faults));
      }
      case Op::segments_total:
      case Op::segments_last: {
        const auto& [all, faults] = offsets(node.operands[0]);
        return size(all.back() - (node.op == Op::segments_total ? all.front() : 0), faults);
      }
      case Op::concat: {
        const std::vector<std::int64_t>& all = offsets(program_.shape(node.operands[0])[1]).all;
        const std::int64_t position = all.front() + pop(indices);
        const auto begin = std::upper_bound(all.begin(), all.end(), position) - 1;
        indices.insert(indices.end(), {position - *begin, begin - all.begin()});
        return element(node.operands[0], indices);
      }
      default: fail("{} is not a value", name_of(node.op));
    }
  }

  static std::int64_t pop(Indices& indices) {
    const std::int64_t outermost = indices.back();
    indices.pop_back();
    return outermost;
  }

  /// What `compute` gives for the node, once for each binding of its variables.
  template <class Value, class Compute>
  const Value& once(Memo<Value>& memo, Id id, Compute compute) {
    std::pair<Id, Indices> key(id, scope_of(id));
    if (const auto found = memo.find(key); found != memo.end()) return found->second;
    Value value = compute();
    return memo[std::move(key)] = std::move(value);
  }

  const Positions& offsets(Id segments) {
    return once(positions_, segments, [&] {
      const Id lengths = lengths_of(program_[segments]);
      if (lengths == no_node) {
        const std::vector<std::byte>& bytes = arguments_[program_[segments].index].bytes;
        const auto* first = reinterpret_cast<const std::int64_t*>(bytes.data());
        return Positions{{first, first + bytes.size() / 8}};
      }
      const Scalar count = element(program_.shape(lengths)[0]);
      Positions offsets{{0}, count.faults};
      for (std::int64_t segment = 0; segment < count.index(); ++segment) {
        const Scalar length = element(lengths, {segment});
        offsets.all.push_back(
            offsets.all.back() +
            std::clamp<std::int64_t>(length.index(), 0, most_total - offsets.all.back()));
        offsets.faults |= length.faults;
      }
      return offsets;
    });
  }

  const Positions& true_positions(Id mask) {
    return once(positions_, mask, [&] {
      const Scalar length = element(program_.shape(mask)[0]);
      Positions kept{{}, length.faults};
      for (std::int64_t index = 0; index < length.index(); ++index) {
        const Scalar keeps = element(mask, {index});
        if (keeps.literal.bits != 0) kept.all.push_back(index);
        kept.faults |= keeps.faults;
      }
      return kept;
    });
  }

  const Positions& order_of(Id sort) {
    return once(positions_, sort, [&] {
      const Id keys = program_[sort].operands[0];
      const Scalar length = element(program_.shape(keys)[0]);
      Positions order{{}, length.faults};
      std::vector<std::pair<bool, long double>> ranks;
      for (std::int64_t index = 0; index < length.index(); ++index) {
        const Scalar key = element(keys, {index});
        const long double value = value_of(key.literal);
        ranks.emplace_back(std::isnan(value), std::isnan(value) ? 0 : value);
        order.all.push_back(index);
        order.faults |= key.faults;
      }
      std::ranges::stable_sort(order.all, [&](std::int64_t a, std::int64_t b) {
        return program_[sort].index != 0 ? ranks[b] < ranks[a] : ranks[a] < ranks[b];
      });
      return order;
    });
  }

  Scalar sorted_element(const Node& node, Scalar given) {
    const Node& sort = program_[node.operands[0]];
    const auto& [all, faults] = order_of(node.operands[0]);
    const std::int64_t last = std::ssize(all) - 1;
    std::int64_t place = given.index();
    if (sort.operands.size() == 2 && program_[sort.operands[1]].type == Type::f64) {
      const auto fraction = element(sort.operands[1]).literal.as<double>();
      const auto lower = std::int64_t(fraction > 0 && fraction <= 1 ? fraction * double(last) : 0);
      place = place == 2 ? last : std::min(lower + place, last);
    }
    if (place < 0 || place > last) return {{node.type}, index_fault};
    Scalar found = node.index == 0 ? element(sort.operands[0], {all[place]}) : size(all[place]);
    found.faults |= faults | given.faults;
    return found;
  }

  /// Of the node `id`, in rising order.
  const Positions& distinct_keys(Id id, Id extent, const std::function<Scalar(std::int64_t)>& key) {
    const auto [entry, is_new] = positions_.try_emplace({id, {}});
    Positions& keys = entry->second;
    if (!is_new) return keys;
    keys.faults = element(extent).faults;
    for (std::int64_t index = 0; index < element(extent).index(); ++index) {
      keys.all.push_back(key(index).index());
      keys.faults |= key(index).faults;
    }
    std::ranges::sort(keys.all);
    keys.all.erase(std::unique(keys.all.begin(), keys.all.end()), keys.all.end());
    return keys;
  }

  Scalar read(const Node& node, Indices indices) const {
    const Parameter& parameter = program_.parameters[node.index];
    const HostArray& array = arguments_[node.index];
    std::int64_t position = 0;
    for (const std::int64_t extent : array.extents) {
      const std::int64_t index = pop(indices);
      if (index < 0 || index >= extent) return {{node.type}, index_fault};
      position = position * extent + index;
    }
    Scalar value{{node.type}};
    std::memcpy(
        &value.literal.bits,
        &array.bytes[position * parameter.element.bytes + parameter.fields[node.immediate].offset],
        size_of(node.type));
    if (node.type == Type::boolean) value.literal = Literal::of(value.literal.bits != 0);
    return value;
  }

  Scalar primitive(const Node& node) { return primitive(node, static_cast<Primitive>(node.index)); }

  Scalar primitive(const Node& node, Primitive primitive) {
    if (primitive == Primitive::select) {
      const Scalar condition = element(node.operands[0]);
      Scalar taken = element(node.operands[condition.literal.bits != 0 ? 1 : 2]);
      taken.faults |= condition.faults;
      return taken;
    }
    std::array<Literal, 3> operands;
    std::uint8_t faults = 0;
    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const Scalar operand = element(node.operands[position]);
      operands[position] = operand.literal;
      faults |= operand.faults;
    }
    return {evaluate(primitive, node.type, {operands.data(), node.operands.size()}), faults};
  }

  Scalars items(Id tuple, std::uint8_t& faults) {
    Scalars values;
    for (const Id item : program_[tuple].operands) {
      values.push_back(element(item));
      faults |= values.back().faults;
    }
    return values;
  }

  Scalars call(Id lambda, std::uint8_t& faults, const std::same_as<Scalars> auto&... given) {
    const std::array arguments = {&given...};
    const Ids& parts = program_[lambda].operands;
    return with(parts[0], {++calls_, arguments.data()}, [&] { return items(parts[1], faults); });
  }

  /// Folds the elements at `position(k)` for k from `begin` to `end`.
  template <class Position>
  Scalars fold(const Reduce& node, std::int64_t begin, std::int64_t end, const Position& position,
               std::uint8_t& faults) {
    const Ids& monoid = program_[node.monoid].operands;
    if (begin >= end) return items(monoid[identity_part], faults);
    if (end - begin > 1) {
      const std::int64_t middle = begin + (end - begin) / 2;
      const Scalars left = fold(node, begin, middle, position, faults);
      return call(monoid[combine_part], faults, left, fold(node, middle, end, position, faults));
    }
    const std::int64_t index = position(begin);
    Scalars one = with(node.variable, {index}, [&] { return items(node.elements, faults); });
    if (monoid.size() == start_part) return one;
    return call(monoid[close_part], faults, call(monoid[start_part], faults, one),
                Scalars{{Literal::of(1)}}, Scalars{size(index)});
  }

  struct Buckets {
    std::map<std::int64_t, std::vector<std::int64_t>> positions;
    std::uint8_t faults = 0;
  };

  Buckets& buckets(const Reduce& node, std::int64_t length) {
    Indices scope = with(node.variable, {}, [&] { return scope_of(node.key); });
    scope.insert(scope.end(), {node.key, length, element(node.bins).index()});
    const auto [entry, is_new] = buckets_.try_emplace(scope);
    for (std::int64_t index = 0; is_new && index < length; ++index) {
      const Scalar key = with(node.variable, {index}, [&] { return element(node.key); });
      entry->second.positions[key.index()].push_back(index);
      entry->second.faults |= key.faults;
      if (key.index() < 0 || key.index() >= scope.back()) entry->second.faults |= key_fault;
    }
    return entry->second;
  }

  const Scalars& final_state(Id id) {
    return once(states_, id, [&] {
      return program_[id].op == Op::iterate ? iterate(as_iterate(program_[id])) : reduce(id);
    });
  }

  Scalars reduce(Id id) {
    const Reduce node = as_reduce(program_[id]);
    const Scalar length = element(node.extent);
    std::uint8_t faults = length.faults;
    Scalars state;
    if (node.is_keyed()) {
      Buckets& all = buckets(node, length.index());
      std::int64_t key = element(node.bin).index();
      const bool by_rank = program_[id].index == by_rank_flag;
      if (by_rank) {
        const Positions& keys = distinct_keys(id, node.extent, [&](std::int64_t index) {
          return with(node.variable, {index}, [&] { return element(node.key); });
        });
        if (std::size_t(key) >= keys.all.size())
          return finished(node.monoid, fold(node, 0, 0, std::identity(), faults), index_fault);
        key = keys.all[key];
      }
      const auto& own = all.positions[key];
      faults |= all.faults & (by_rank ? index_fault : 0xff);
      state = fold(
          node, 0, std::ssize(own), [&](std::int64_t k) { return own[k]; }, faults);
    } else {
      state = fold(node, 0, length.index(), std::identity(), faults);
    }
    return finished(node.monoid, std::move(state), faults);
  }

  Scalars finished(Id monoid, Scalars state, std::uint8_t faults) {
    for (std::size_t member = 0; member < state.size(); ++member) {
      Literal& value = state[member].literal;
      if (const auto start = start_of_float_sum(program_.graph(), monoid, member))
        value = evaluate(Primitive::add, value.type, std::array{element(*start).literal, value});
      state[member].faults = faults;
    }
    return state;
  }

  /// By the number of elements. Each joins aligned blocks, so that floats stay accurate.
  const std::vector<Scalars>& prefixes(Id id) {
    return once(prefixes_, id, [&] {
      const Reduce node = as_reduce(program_[id]);
      const Id combine = part_of(program_.graph(), node.monoid, combine_part);
      const std::int64_t length = element(node.extent).index();
      std::uint8_t faults = 0;
      std::vector<Scalars> states{fold(node, 0, 0, std::identity(), faults)};
      states[0] = finished(node.monoid, states[0], faults);
      for (std::int64_t end = 1; end <= length; ++end) {
        const std::int64_t begin = end & (end - 1);
        Scalars state = fold(node, begin, end, std::identity(), faults);
        if (begin > 0) state = call(combine, faults, states[begin], state);
        states.push_back(finished(node.monoid, std::move(state), faults));
      }
      return states;
    });
  }

  /// A fault ends it.
  Scalars iterate(const Iterate& loop) {
    std::uint8_t faults = 0;
    Scalars state = items(loop.state, faults);
    while (faults == 0 && call(loop.condition, faults, state)[0].literal.bits != 0 && faults == 0)
      state = call(loop.body, faults, state);
    for (Scalar& member : state) member.faults = faults;
    return state;
  }

  const Program& program_;
  const std::vector<HostArray>& arguments_;
  std::vector<Binding> bindings_;
  std::vector<Recent> recent_;
  Memo<Scalars> states_;
  Memo<std::vector<Scalars>> prefixes_;
  Memo<Positions> positions_;
  std::map<Indices, Buckets> buckets_;
  std::int64_t calls_ = 0;
};

}  // namespace

std::vector<HostArray> interpret(const Program& program, const std::vector<HostArray>& arguments,
                                 std::int64_t* operations) {
  Interpreter interpreter(program, arguments);
  std::uint8_t faults = 0;
  for (const Requirement& requirement : program.requirements) {
    std::vector<Size> values;
    for (const Id id : requirement.values) {
      values.emplace_back(interpreter.element(id).index());
      faults |= interpreter.element(id).faults;
    }
    check(requirement, values);
  }

  std::vector<HostArray> arrays;
  for (const Result& result : program.results) {
    HostArray& array = arrays.emplace_back();
    for (const Id extent : program.shape(result.values[0])) {
      array.extents.push_back(std::max<std::int64_t>(interpreter.element(extent).index(), 0));
      faults |= interpreter.element(extent).faults;
    }
    const std::int64_t count = checked_product(array.extents);
    array.bytes.resize(count * result.element.bytes);
    for (std::int64_t position = 0; position < count; ++position) {
      Indices indices;
      std::int64_t rest = position;
      for (std::size_t axis = array.extents.size(); axis-- > 0; rest /= array.extents[axis]) {
        indices.push_back(rest % array.extents[axis]);
      }
      for (std::size_t field = 0; field < result.fields.size(); ++field) {
        const Scalar value = interpreter.element(result.values[field], indices);
        faults |= value.faults;
        std::memcpy(&array.bytes[position * result.element.bytes + result.fields[field].offset],
                    &value.literal.bits, size_of(value.literal.type));
      }
    }
  }
  if (operations != nullptr) *operations = interpreter.operations;
  if (faults != 0) raise_fault({(faults & key_fault) != 0 ? FaultKind::key : FaultKind::unknown});
  return arrays;
}

}  // namespace segfold::ir
