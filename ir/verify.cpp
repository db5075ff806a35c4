// The rules of a well-formed program.
#include <algorithm>
#include <map>

#include "ir/fail.hpp"
#include "ir/primitives.hpp"
#include "ir/program.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

constexpr int max_record_bytes = 1 << 16;

std::string listed(const std::vector<Type>& types) {
  std::vector<std::string_view> names;
  names.reserve(types.size());
  for (const Type type : types) names.push_back(name_of(type));
  return fmt::format("({})", fmt::join(names, ", "));
}

std::vector<Type> returned_by(const Graph& graph, const Node& monoid, MonoidPart part) {
  return types_of(graph, graph[monoid.operands[part]].operands[1]);
}

void verify_rank(const Parameter& parameter) {
  if (parameter.rank < 0 || parameter.rank > max_rank) {
    fail("a parameter has rank {}, and ranks go from 0 to {}", parameter.rank, max_rank);
  }
}

class NodeCheck {
 public:
  NodeCheck(const Program& program, const Node& node) : program_(program), node_(node) {}

  void run() const {
    for (const Id id : node_.operands) {
      require(id < program_.graph().size(), "an operand is not defined");
    }
    require(node_.type <= Type::record, "unknown type");
    const Type type = infer_type();
    if (type != node_.type) {
      fail("{}: the result is {}, not {}", name(), name_of(type), name_of(node_.type));
    }
  }

 private:
  Type infer_type() const {
    const std::size_t count = node_.operands.size();
    switch (node_.op) {
      case Op::constant: {
        operands(0);
        const int bits = node_.type == Type::boolean ? 1 : 8 * size_of(node_.type);
        require(bits == 64 || (bits > 0 && node_.immediate >> bits == 0), "the bits do not fit");
        return node_.type;
      }
      case Op::parameter:
        operands(0);
        require(node_.immediate < parameter().fields.size(), "no such field");
        return parameter().fields[node_.immediate].type;
      case Op::primitive: return primitive();
      case Op::variable: operands(0); return node_.type == Type::record ? Type::record : Type::i64;
      case Op::component:
        operands(1);
        variable(0, Type::record);
        require(node_.type != Type::record, "it must be a scalar");
        return node_.type;
      case Op::tuple:
        for (std::size_t position = 0; position < count; ++position) scalar(position);
        return Type::record;
      case Op::lambda:
        operands(2);
        variable(0, Type::record);
        operand(1, Op::tuple);
        return Type::record;
      case Op::monoid: return monoid();
      case Op::reduce:
      case Op::scan: return reduce();
      case Op::iterate: return iterate();
      case Op::result: {
        operands(1);
        const Node& loop = program_[node_.operands[0]];
        return loop.op == Op::iterate ? member_of(as_iterate(loop).state)
                                      : state_member(Op::reduce);
      }
      case Op::prefix:
        operands(2);
        index(1);
        require(node_.immediate <= 1, "unknown flags");
        return state_member(Op::scan);
      case Op::filter_extent:
      case Op::filter_index:
        operands(node_.op == Op::filter_index ? 2 : 1);
        require(value(0) == Type::boolean && rank(0) == 1, "the mask must be bool of rank 1");
        return node_.op == Op::filter_index ? index(1) : Type::i64;
      case Op::sort:
        operands(count == 2 ? 2 : 1);
        require(value(0) != Type::boolean && rank(0) == 1, "the keys must be numbers of rank 1");
        require(node_.index <= 1, "unknown flags");
        require(
            count == 1 ||
                (program_.graph().free(node_.operands[1]).empty() &&
                 (scalar(1) == Type::i64 || (scalar(1) == Type::f64 && node_.index == 0))),
            "the limit must be an i64, or for a rising order an f64, and depend on no variable");
        return Type::record;
      case Op::sorted: {
        operands(2);
        index(1);
        const Ids& sort = operand(0, Op::sort).operands;
        require(
            node_.index <= (program_[sort.back()].type == Type::f64 && sort.size() == 2 ? 0U : 1U),
            "no such position");
        return node_.index == 0 ? program_[sort[0]].type : Type::i64;
      }
      case Op::group_count:
      case Op::group_key:
        operands(node_.op == Op::group_key ? 2 : 1);
        require(value(0) == Type::i64 && rank(0) == 1 &&
                    program_.graph().free(node_.operands[0]).empty(),
                "the keys must be i64 of rank 1, and depend on no variable");
        return node_.op == Op::group_key ? index(1) : Type::i64;
      case Op::extent:
        operands(0);
        require(node_.immediate < std::uint64_t(parameter().is_segments ? 1 : parameter().rank),
                "no such axis");
        return Type::i64;
      case Op::generate:
        operands(3);
        index(0);
        variable(1, Type::i64);
        return value(2);
      case Op::at:
      case Op::gather:
        operands(2);
        index(1);
        require(rank(0) > 0, "a scalar cannot be indexed");
        return value(0);
      case Op::stack:
        require(count > 0, "it needs at least one item");
        for (std::size_t position = 1; position < count; ++position) {
          require(value(position) == value(0) && rank(position) == rank(0),
                  "the items differ in type or rank");
        }
        return value(0);
      case Op::guard:
        operands(2);
        require(scalar(1) == Type::boolean, "the condition must be bool");
        return scalar(0);
      case Op::flat_extent:
      case Op::outer_index:
      case Op::inner_index:
        operands(2);
        index(0);
        return index(1);
      case Op::segment_begin:
      case Op::segment_length:
        operands(2);
        segments();
        return index(1);
      case Op::segments_total:
      case Op::segments_last:
        operands(1);
        segments();
        return Type::i64;
      case Op::ragged:
        if (count == 0) {
          require(parameter().is_segments, "the parameter is not Segments");
        } else {
          operands(1);
          require(value(0) == Type::i64 && rank(0) > 0, "the lengths must be an array of i64");
        }
        return Type::i64;
      case Op::concat:
        operands(1);
        require(rank(0) > 1 && program_[program_.shape(node_.operands[0])[1]].op == Op::ragged,
                "the rows must be ragged");
        return value(0);
      default: fail("a program cannot hold the lowered operation {}", static_cast<int>(node_.op));
    }
  }

  Type primitive() const {
    require(node_.index < primitives().size(), "no such primitive");
    const auto primitive = static_cast<Primitive>(node_.index);
    operands(info(primitive).arity);
    const std::size_t first = primitive == Primitive::select ? 1 : 0;
    require(first == 0 || scalar(0) == Type::boolean, "the condition must be bool");
    const Type type = scalar(first);
    for (std::size_t position = first; position < node_.operands.size(); ++position) {
      if (scalar(position) != type) {
        fail("{}: the operands are {} and {}. Cast one of them", name(), name_of(type),
             name_of(scalar(position)));
      }
    }
    if ((info(primitive).accepts & class_of(type)) == 0) {
      fail("{} does not take {}. Cast the operands first", name(), name_of(type));
    }
    if (primitive == Primitive::cast) {
      require(node_.type != Type::record, "it must give a scalar");
      require(class_of(type) != halves || node_.type == Type::f32, "halves widen to f32 only");
      require(class_of(node_.type) != halves || type == Type::f32, "halves narrow from f32 only");
      return node_.type;
    }
    if (primitive == Primitive::bit_cast) {
      require(node_.type != Type::boolean && size_of(node_.type) == size_of(type),
              "the types must be numbers of one size");
      return node_.type;
    }
    return is_comparison(primitive) ? Type::boolean : type;
  }

  Type monoid() const {
    const std::size_t count = node_.operands.size();
    require(count == start_part || count == narrow_part, "it takes 2 or 5 operands");
    require(node_.index <= (commutative_flag | widens_flag), "unknown flags");
    operand(identity_part, Op::tuple);
    for (std::size_t part = combine_part; part < count; ++part) operand(part, Op::lambda);

    const Graph& graph = program_.graph();
    const std::vector<Type> state = types_of(graph, node_.operands[identity_part]);
    require(!state.empty(), "the identity is empty");
    require_size(state);
    same(returned_by(graph, node_, combine_part), "combine returns", state, "the identity is");
    if (count == narrow_part) {
      const std::vector<Type> local = returned_by(graph, node_, start_part);
      require_size(local);
      same(returned_by(graph, node_, step_part), "step returns", local, "start returns");
      same(returned_by(graph, node_, close_part), "close returns", state, "the identity is");
    }
    return Type::record;
  }

  Type reduce() const {
    if (node_.op == Op::scan) operands(4);
    require(node_.operands.size() == 4 || node_.operands.size() == 7, "it takes 4 or 7 operands");
    index(0);
    variable(1, Type::i64);
    operand(2, Op::tuple);
    const Node& monoid = operand(3, Op::monoid);
    const Reduce reduce = as_reduce(node_);
    if (monoid.operands.size() == start_part) {
      same(types_of(program_.graph(), reduce.elements), "the elements are",
           types_of(program_.graph(), monoid.operands[identity_part]), "the identity is");
    }
    if (reduce.is_keyed()) {
      index(4);
      variable(5, Type::i64);
      index(6);
      require(reduce.bin != reduce.variable, "the bin needs a variable of its own");
    }
    require(node_.index <= (reduce.is_keyed() ? by_rank_flag : 0U), "unknown flags");
    for (const Id part : {reduce.extent, reduce.monoid, reduce.elements, reduce.key}) {
      if (node_.index != by_rank_flag) break;
      const Ids own = part == reduce.extent || part == reduce.monoid ? Ids() : Ids{reduce.variable};
      require(set_difference(program_.graph().free(part), own).empty(),
              "by rank, it may depend on no other variable");
    }
    return Type::record;
  }

  Type iterate() const {
    operands(3);
    operand(0, Op::tuple);
    const Graph& graph = program_.graph();
    const std::vector<Type> state = types_of(graph, as_iterate(node_).state);
    require(!state.empty(), "the state is empty");
    require_size(state);
    same(types_of(graph, operand(1, Op::lambda).operands[1]), "the condition returns",
         {Type::boolean}, "it must return");
    same(types_of(graph, operand(2, Op::lambda).operands[1]), "the body returns", state,
         "the state is");
    return Type::record;
  }

  Type member_of(Id state) const {
    const Ids& members = program_[state].operands;
    require(node_.index < members.size(), "no such position in the state");
    return program_[members[node_.index]].type;
  }
  Type state_member(Op op) const {
    return member_of(part_of(program_.graph(), as_reduce(operand(0, op)).monoid, identity_part));
  }

  void require_size(const std::vector<Type>& state) const {
    std::int64_t bytes = 0;
    for (const Type type : state) bytes += size_of(type);
    if (bytes > max_state_bytes) {
      fail(
          "{}: the state has {} bytes, and the limit is {}. Make independent parts the columns of "
          "an array",
          name(), bytes, max_state_bytes);
    }
  }

  void same(const std::vector<Type>& a, std::string_view a_is, const std::vector<Type>& b,
            std::string_view b_is) const {
    if (a != b) fail("{}: {} {}, but {} {}", name(), a_is, listed(a), b_is, listed(b));
  }

  std::string_view name() const {
    if (node_.op == Op::tuple) return "monoid";
    if (node_.op == Op::iterate) return "loop";
    return node_.op == Op::primitive && node_.index < primitives().size()
               ? primitives()[node_.index].name
               : name_of(node_.op);
  }
  void require(bool condition, std::string_view problem) const {
    if (!condition) fail("{}: {}", name(), problem);
  }
  void operands(std::size_t count) const {
    if (node_.operands.size() != count) {
      fail("{} takes {} operands, not {}", name(), count, node_.operands.size());
    }
  }
  const Node& operand(std::size_t position, Op op) const {
    const Node& found = program_[node_.operands[position]];
    if (found.op != op) fail("{}: operand {} must be a {}", name(), position + 1, name_of(op));
    return found;
  }
  void variable(std::size_t position, Type type) const {
    require(operand(position, Op::variable).type == type, "the variable has the wrong type");
  }
  int rank(std::size_t position) const { return program_.rank(node_.operands[position]); }
  Type value(std::size_t position) const {
    const Type type = program_[node_.operands[position]].type;
    require(program_[node_.operands[position]].op != Op::ragged,
            "the rows are ragged, and have no common length");
    require(type != Type::record, "an operand is not a value");
    return type;
  }
  Type scalar(std::size_t position) const {
    require(rank(position) == 0, "an operand is an array where a scalar is needed");
    return value(position);
  }
  Type index(std::size_t position) const {
    require(scalar(position) == Type::i64, "indices and extents must be i64");
    return Type::i64;
  }
  const Parameter& parameter() const {
    require(node_.index < program_.parameters.size(), "no such parameter");
    verify_rank(program_.parameters[node_.index]);
    return program_.parameters[node_.index];
  }
  void segments() const {
    require(program_.varying_axes(node_.operands[0]) == 1, "the first operand must be Segments");
  }

  const Program& program_;
  const Node& node_;
};

void verify_element(ElementType element, std::vector<dynamic::Field> fields) {
  if (element.type != Type::record) {
    if (element != ElementType(element.type) ||
        fields != std::vector{dynamic::Field{element.type, 0}}) {
      fail("a scalar element must have one field, of its own type");
    }
    return;
  }
  if (fields.empty() || element.bytes > max_record_bytes) {
    fail("a record needs at least one field and at most {} bytes", max_record_bytes);
  }
  std::sort(fields.begin(), fields.end(), [](auto a, auto b) { return a.offset < b.offset; });
  int end = 0;
  for (const dynamic::Field& field : fields) {
    const int size = field.type < Type::record ? size_of(field.type) : 0;
    if (size == 0 || field.offset < end || field.offset > element.bytes - size ||
        field.offset % size != 0 || element.bytes % size != 0) {
      fail(
          "the field at offset {} of a {}-byte record is misaligned, overlaps another or lies "
          "outside. Packed structs are not supported",
          field.offset, element.bytes);
    }
    end = field.offset + size;
  }
}

void verify_requirement(const Program& program, const Requirement& requirement) {
  constexpr std::size_t arities[] = {2, 1, 3, 2, 2, 2};
  const auto kind = static_cast<std::size_t>(requirement.kind);
  const auto is_size = [&](const Id& id) {
    const bool is_bounded =
        requirement.kind == Requirement::Kind::at_most && &id == requirement.values.data();
    return id < program.graph().size() && program[id].type == Type::i64 &&
           (program.is_on_host(id) || (is_bounded && program[id].op != Op::ragged &&
                                       program.rank(id) == 0 && program.graph().free(id).empty()));
  };
  if (kind >= std::size(arities) || requirement.values.size() != arities[kind] ||
      !std::all_of(requirement.values.begin(), requirement.values.end(), is_size)) {
    fail("a requirement has the wrong number of values, or one that is not an i64 size");
  }
}

/// Every component must have the type that the reductions pass to its lambda.
void verify_components(const Graph& graph) {
  using Signature = std::vector<std::vector<Type>>;
  std::map<Id, Signature> signatures;
  const auto declare_lambda = [&](Id lambda, const Signature& signature) {
    if (signatures.try_emplace(as_lambda(graph, lambda).variable, signature).first->second !=
        signature) {
      fail("a lambda's variable is used with two different sets of types");
    }
  };
  for (Id id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::iterate) {
      const auto [state, condition, body] = as_iterate(graph[id]);
      for (const Id lambda : {condition, body}) declare_lambda(lambda, {types_of(graph, state)});
    }
    if (graph[id].op != Op::reduce && graph[id].op != Op::scan) continue;
    const Node& monoid = graph[as_reduce(graph[id]).monoid];
    const auto declare = [&](MonoidPart part, const Signature& signature) {
      declare_lambda(monoid.operands[part], signature);
    };
    const std::vector<Type> state = types_of(graph, monoid.operands[identity_part]);
    declare(combine_part, {state, state});
    if (monoid.operands.size() == start_part) continue;
    const std::vector<Type> element = types_of(graph, as_reduce(graph[id]).elements);
    const std::vector<Type> local = returned_by(graph, monoid, start_part);
    declare(start_part, {element});
    declare(step_part, {local, element, {Type::i32}});
    declare(close_part, {local, {Type::i32}, {Type::i64}});
  }
  for (Id id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto found =
        node.op == Op::component ? signatures.find(node.operands[0]) : signatures.end();
    if (found == signatures.end()) continue;
    const Signature& signature = found->second;
    if (node.index >= signature.size() || node.immediate >= signature[node.index].size() ||
        signature[node.index][node.immediate] != node.type) {
      fail("component {} of argument {} of a lambda does not exist as {}", node.immediate,
           node.index, name_of(node.type));
    }
  }
}

}  // namespace

void verify(const Program& program, const Node& node) { NodeCheck(program, node).run(); }

void verify(const Parameter& parameter) {
  verify_rank(parameter);
  if (!parameter.is_segments) verify_element(parameter.element, parameter.fields);
}

void verify(const Program& program, const Result& result) {
  verify_element(result.element, result.fields);
  if (result.values.size() != result.fields.size()) fail("a result needs one value per field");
  for (std::size_t field = 0; field < result.values.size(); ++field) {
    const Id value = result.values[field];
    if (value >= program.graph().size() || program[value].op == Op::ragged ||
        program[value].type != result.fields[field].type ||
        program.rank(value) != program.rank(result.values[0])) {
      fail("field {} of a result has the wrong type or rank", field);
    }
    if (!program.graph().free(value).empty()) {
      fail(
          "a result uses a value outside the map or monoid function that it belongs to. Return it "
          "from that function, and use a reduction to make one value of many");
    }
    for (const Id extent : program.shape(value)) {
      if (program[extent].op == Op::ragged)
        fail("a result is ragged. Return concat of it, or sf::ragged of it");
    }
  }
}

void verify(const Program& program) {
  for (const Parameter& parameter : program.parameters) verify(parameter);
  if (program.results.empty()) fail("a program needs at least one result");
  for (const Result& result : program.results) verify(program, result);
  for (const Requirement& requirement : program.requirements) {
    verify_requirement(program, requirement);
  }
  verify_components(program.graph());
}

}  // namespace segfold::ir
