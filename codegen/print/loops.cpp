// The sequential loops inside a function.
#include "codegen/print/function.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Primitive;

const Names& FunctionPrinter::results(Id id, Block& block) {
  if (const auto found = block.loops.find(id); found != block.loops.end()) return found->second;
  const Op op = graph_[id].op;
  Names names = op == Op::iterate   ? iterate(id, block)
                : op == Op::running ? scan(id, block)
                                    : fold(id, block);
  return block.loops[id] = std::move(names);
}

std::string FunctionPrinter::in_live_lanes(Id id, const Block& from, std::string condition) const {
  for (const Block* block = &from; block != nullptr; block = block->parent) {
    if (!block->live_lanes.empty() && ir::intersects(block->binds, graph_.free(id)))
      condition = fmt::format("sf::bit_and({}, {})", block->live_lanes, condition);
  }
  return condition;
}

Names FunctionPrinter::declare(const Ids& values, Block& from, bool varying,
                               std::string& declarations) {
  Names state;
  for (const Id id : values) {
    const std::string value = name_as(id, from, varying);
    state.push_back(fmt::format("v{}", next_name_++));
    declarations += fmt::format("  Value<{}, {}> {} = {};\n", type_name(graph_[id].type),
                                varying ? "W" : "1", state.back(), value);
  }
  return state;
}

void FunctionPrinter::update(const Names& state, Names next, const std::string& mask,
                             Block& block) {
  for (std::size_t member = 0; member < state.size(); ++member) {
    next[member] = let(block, mask.empty() ? next[member]
                                           : fmt::format("sf::select({}, {}, {})", mask,
                                                         next[member], state[member]));
  }
  for (std::size_t member = 0; member < state.size(); ++member)
    block.text += fmt::format("  {} = {};\n", state[member], next[member]);
}

Id FunctionPrinter::monoid_of(const ir::Fold& fold) const {
  const Size depth =
      ir::is_rectangular(graph_, fold.axes)
          ? ir::volume(graph_, fold.axes)
          : index_.bounds().most(graph_[fold.axes[0]].operands[0]).value_or(ir::unbounded_depth);
  return ir::widen(graph_, fold.monoid, depth);
}

Names FunctionPrinter::with_element(const Names& state, const ir::Fold& fold,
                                    const std::string& position, Block& block, bool varying) {
  const auto apply = [&](ir::MonoidPart part, const std::vector<Names>& arguments) {
    return call(ir::part_of(graph_, monoid_of(fold), part), arguments, block, varying);
  };
  Names item;
  for (const Id element : fold.elements) item.push_back(name_as(element, block, varying));
  const Names one =
      apply(ir::close_part, {apply(ir::start_part, {item}),
                             {splat_if(varying, constant(Type::i32, 1))},
                             {splat_if(varying, fmt::format("constant<i64>({})", position))}});
  return apply(ir::combine_part, {state, one});
}

Names FunctionPrinter::fold(Id id, Block& block) {
  const ir::Fold fold = ir::as_fold(graph_, id);
  const bool varying = is_varying(id, block);
  const Id monoid = monoid_of(fold);
  Block inside{&block, fold.axes};
  const Names state = declare(ir::results_of(graph_, monoid, ir::identity_part), block, varying,
                              inside.declarations);

  // Lanes whose range has ended, or whose key is another bin's, keep their state. The former
  // count on, so they must load nothing and run no inner loop.
  const ir::Scalars scalars(graph_);
  const std::string position = fmt::format("v{}", next_name_++);
  std::string head = fmt::format("  i64 {} = 0;\n", position);
  for (const Id axis : fold.axes) {
    const Id extent = graph_[axis].operands[0];
    const std::string counter = fmt::format("v{}", next_name_++);
    const std::string value = fmt::format("constant<i64>({})", counter);
    const std::string low = fmt::format("constant<i32>({})", counter);
    const bool is_narrow = is_varying(extent, block) && all_fit({extent});
    const Names bounds{
        splat_if(is_varying(extent, block), is_narrow ? low : value),
        name_as(is_narrow ? low_half(extent) : extent, block, is_varying(extent, block))};
    const std::string goes_on =
        in_live_lanes(extent, block, apply(Primitive::less, Type::boolean, bounds));
    head += fmt::format("  for (i64 {0} = 0; any({1}); ++{0})\n", counter, goes_on);
    inside.names[axis] = splat_if(is_varying(axis, inside), value);
    inside.names[scalars.cast(axis, Type::i32)] = splat_if(is_varying(axis, inside), low);
    if (is_varying(extent, block) && !info_.plain_values) inside.live_lanes = let(inside, goes_on);
  }
  const Names next = with_element(state, fold, position, inside, varying);
  std::string mask = inside.live_lanes;
  if (fold.is_keyed()) {
    const Id matches =
        scalars.apply(Primitive::equal, {scalars.cast(fold.key, Type::i64), fold.bin});
    const std::string is_own = name_as(matches, inside, varying);
    mask = mask.empty() ? is_own : fmt::format("sf::bit_and({}, {})", mask, is_own);
  }
  update(state, next, mask, inside);
  block.text +=
      fmt::format("{}{}  {{\n{}  ++{};\n  }}\n", inside.declarations, head, inside.text, position);
  return call(ir::part_of(graph_, monoid, ir::narrow_part), {state}, block, varying);
}

Names FunctionPrinter::scan(Id id, Block& block) {
  const ir::Fold fold = ir::as_fold(graph_, id);
  const bool varying = is_varying(id, block);
  const Id monoid = monoid_of(fold);
  const Id narrow = ir::part_of(graph_, monoid, ir::narrow_part);
  const Names state = declare(ir::results_of(graph_, monoid, ir::identity_part), *block.parent,
                              varying, block.declarations);
  Names before = call(narrow, {state}, block, varying);
  for (std::string& member : before) member = let(block, member);
  update(state, with_element(state, fold, "0", block, varying), "", block);
  Names all = call(narrow, {state}, block, varying);
  all.insert(all.end(), before.begin(), before.end());
  return all;
}

Names FunctionPrinter::iterate(Id id, Block& block) {
  const ir::Iterate loop = ir::as_iterate(graph_[id]);
  const ir::Lambda body = ir::as_lambda(graph_, loop.body);
  const bool varying = is_varying(id, block);
  Block inside{&block, {body.variable}, varying};
  const std::vector<Names> state{
      declare(graph_[loop.state].operands, block, varying, inside.declarations)};
  inside.arguments = &state;
  const std::string goes_on = let(
      inside,
      in_live_lanes(id, block,
                    name_as(ir::as_lambda(graph_, loop.condition).results[0], inside, varying)));
  inside.text += fmt::format("  if (!any({})) break;\n", goes_on);
  if (varying && !info_.plain_values) inside.live_lanes = goes_on;
  Names next;
  for (const Id member : body.results) next.push_back(name_as(member, inside, varying));
  // Lanes that have left keep their state.
  update(state[0], next, inside.live_lanes, inside);
  block.text += fmt::format("{}  for (;;) {{\n{}  }}\n", inside.declarations, inside.text);
  return state[0];
}

}  // namespace segfold::codegen
