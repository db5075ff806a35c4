#include "ir/interpret.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <map>

#include "ir/accumulators.hpp"
#include "ir/deeper.hpp"
#include "ir/fail.hpp"
#include "ir/faults.hpp"
#include "ir/primitives.hpp"
#include "ir/sizes.hpp"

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
      : program_(program),
        arguments_(arguments),
        bindings_(program.graph().size()),
        recent_(program.graph().size()) {}

  /// The element of `id` at `indices`, which are stored innermost first.
  Scalar element(Id id, const Indices& indices = {}) {
    // Remembering each node's last value keeps shared subexpressions from being repeated.
    Indices key = scope_of(id);
    key.insert(key.end(), indices.begin(), indices.end());
    auto& recent = recent_[id];
    if (!recent || recent->first != key) {
      const Scalar value = deeper([&] { return compute(id, indices); });
      recent.emplace(std::move(key), value);
    }
    return recent->second;
  }

 private:
  /// An index, or the arguments of a lambda with a number that tells this call from others.
  struct Binding {
    std::int64_t index = 0;
    const Scalars* const* arguments = nullptr;
  };

  template <class Body>
  auto with(Id variable, Binding binding, Body body) {
    std::swap(bindings_[variable], binding);
    auto result = body();
    bindings_[variable] = binding;
    return result;
  }

  Indices scope_of(Id id) const {
    Indices scope;
    for (const Id variable : program_.graph().free(id)) scope.push_back(bindings_[variable].index);
    return scope;
  }

  Scalar compute(Id id, Indices indices) {
    const Node& node = program_[id];
    const auto operand = [&](int position) { return element(node.operands[position]); };
    switch (node.op) {
      case Op::constant: return {{node.type, node.immediate}};
      case Op::parameter: return read(node, indices);
      case Op::primitive: return primitive(node);
      case Op::variable: return size(bindings_[id].index);
      case Op::component:
        return (*bindings_[node.operands[0]].arguments[node.index])[node.immediate];
      case Op::result: return reduce(node.operands[0])[node.index];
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
        value.faults |= index.faults;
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
        const auto all = offsets(node.index);
        const auto segment = static_cast<std::size_t>(operand(0).index());
        if (segment >= all.size() - 1) return size(0, index_fault);
        return size(node.op == Op::segment_begin ? all[segment] : all[segment + 1] - all[segment],
                    operand(0).faults);
      }
      case Op::segments_total:
        return size(offsets(node.index).back() - offsets(node.index).front());
      case Op::segments_last: return size(offsets(node.index).back());
      case Op::concat: {
        const auto all = offsets(program_[program_.shape(node.operands[0])[1]].index);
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

  std::span<const std::int64_t> offsets(std::uint32_t parameter) const {
    const std::vector<std::byte>& bytes = arguments_[parameter].bytes;
    return {reinterpret_cast<const std::int64_t*>(bytes.data()), bytes.size() / 8};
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
  Scalars fold(const Node& node, std::int64_t begin, std::int64_t end, const Position& position,
               std::uint8_t& faults) {
    const Ids& monoid = program_[node.operands[3]].operands;
    if (begin >= end) return items(monoid[identity_part], faults);
    if (end - begin > 1) {
      const std::int64_t middle = begin + (end - begin) / 2;
      const Scalars left = fold(node, begin, middle, position, faults);
      return call(monoid[combine_part], faults, left, fold(node, middle, end, position, faults));
    }
    const std::int64_t index = position(begin);
    Scalars one = with(node.operands[1], {index}, [&] { return items(node.operands[2], faults); });
    if (monoid.size() == start_part) return one;
    return call(monoid[close_part], faults, call(monoid[start_part], faults, one),
                Scalars{{Literal::of(1)}}, Scalars{size(index)});
  }

  struct Buckets {
    std::map<std::int64_t, std::vector<std::int64_t>> positions;
    std::uint8_t faults = 0;
  };

  Buckets& buckets(const Node& node, std::int64_t length) {
    Indices scope = with(node.operands[1], {}, [&] { return scope_of(node.operands[4]); });
    scope.insert(scope.end(), {node.operands[4], length, element(node.operands[6]).index()});
    const auto [entry, is_new] = buckets_.try_emplace(scope);
    for (std::int64_t index = 0; is_new && index < length; ++index) {
      const Scalar key = with(node.operands[1], {index}, [&] { return element(node.operands[4]); });
      entry->second.positions[key.index()].push_back(index);
      entry->second.faults |= key.faults;
      if (key.index() < 0 || key.index() >= scope.back()) entry->second.faults |= key_fault;
    }
    return entry->second;
  }

  const Scalars& reduce(Id id) {
    std::pair<Id, Indices> key(id, scope_of(id));
    if (const auto found = reductions_.find(key); found != reductions_.end()) return found->second;

    const Node& node = program_[id];
    const Scalar length = element(node.operands[0]);
    std::uint8_t faults = length.faults;
    Scalars state;
    if (node.operands.size() == 4) {
      state = fold(node, 0, length.index(), std::identity(), faults);
    } else {
      Buckets& all = buckets(node, length.index());
      const auto& own = all.positions[element(node.operands[5]).index()];
      faults |= all.faults;
      state = fold(
          node, 0, std::ssize(own), [&](std::int64_t k) { return own[k]; }, faults);
    }
    for (std::size_t member = 0; member < state.size(); ++member) {
      Literal& value = state[member].literal;
      if (const auto start = start_of_float_sum(program_.graph(), node.operands[3], member))
        value = evaluate(Primitive::add, value.type, std::array{element(*start).literal, value});
      state[member].faults = faults;
    }
    return reductions_[std::move(key)] = std::move(state);
  }

  const Program& program_;
  const std::vector<HostArray>& arguments_;
  std::vector<Binding> bindings_;
  std::vector<std::optional<std::pair<Indices, Scalar>>> recent_;
  std::map<std::pair<Id, Indices>, Scalars> reductions_;
  std::map<Indices, Buckets> buckets_;
  std::int64_t calls_ = 0;
};

}  // namespace

std::vector<HostArray> interpret(const Program& program, const std::vector<HostArray>& arguments) {
  Interpreter interpreter(program, arguments);
  for (const Requirement& requirement : program.requirements) {
    std::vector<Size> values;
    for (const Id id : requirement.values) values.emplace_back(interpreter.element(id).index());
    check(requirement, values);
  }

  std::vector<HostArray> arrays;
  std::uint8_t faults = 0;
  for (const Result& result : program.results) {
    HostArray& array = arrays.emplace_back();
    for (const Id extent : program.shape(result.values[0])) {
      array.extents.push_back(std::max<std::int64_t>(interpreter.element(extent).index(), 0));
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
  raise_faults(faults & index_fault, faults & key_fault);
  return arrays;
}

}  // namespace segfold::ir
