#include "ir/measure.hpp"

#include <algorithm>

#include "ir/float_mode.hpp"
#include "ir/sizes.hpp"
#include "ir/stack_room.hpp"
#include "ir/stage.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

/// What is asked of it here does not depend on its shapes.
Call any_call(const Program& program, Checking checking) {
  Operand operand{.value = 2, .offsets = {.checked = checking == Checking::checked, .last = 2}};
  operand.extents.fill(2);
  return {std::vector(program.parameters.size(), operand),
          std::vector(program.results.size(), operand)};
}

}  // namespace

bool has_data_extents(const Program& program, Checking checking) {
  const auto depends_on_data = [&](Id extent) {
    const Node& node = program[extent];
    return !program.is_on_host(extent) && program.graph().free(extent).empty() &&
           (node.op != Op::ragged || lengths_of(node) != no_node);
  };
  for (Id id = 0; id < program.graph().size(); ++id) {
    if (program[id].op == Op::segments_total && checking == Checking::unchecked) return true;
    if (std::ranges::any_of(program.shape(id), depends_on_data)) return true;
  }
  return false;
}

ResultExtents data_extents_of_results(const Program& program, Checking checking) {
  const Sizes sizes(program, any_call(program, checking).arguments);
  ResultExtents extents;
  for (const Result& result : program.results) {
    for (const Id& extent : program.shape(result.values[0])) {
      if (sizes.is_known(extent)) continue;
      extents.all = set_union(extents.all, {extent});
      if (&extent != program.shape(result.values[0]).data() || !sizes.bound(extent))
        extents.fixed_by_layout = set_union(extents.fixed_by_layout, {extent});
    }
  }
  return extents;
}

Ids with_unbounded_extents(const Program& program, Ids extents, Checking checking) {
  const DefaultFloatMode mode;
  while (true) {
    try {
      const Program bounded = with_bounds(program, extents);
      with_stack_room(
          [&] { lower(bounded, any_call(bounded, checking), [](auto&...) { return true; }); });
      return extents;
    } catch (const UnboundedSize& size) {
      if (!program.graph().free(size.extent).empty() || contains(extents, size.extent)) throw;
      extents = set_union(extents, {size.extent});
    }
  }
}

void check_lowers(const Program& program) {
  // Only a concat inside a map or a monoid can fail to lower, so other programs skip the trial.
  for (Id id = 0; id < program.graph().size(); ++id) {
    if (program[id].op != Op::concat || program.graph().free(id).empty()) continue;
    with_unbounded_extents(program, {}, Checking::checked);
    return;
  }
}

Program with_bounds(Program program, const Ids& extents) {
  for (const Id extent : extents) {
    const auto index = static_cast<std::uint32_t>(program.parameters.size());
    program.parameters.push_back({"", false, 0, Type::i64, {{Type::i64, 0}}});
    const Id bound = program.add({Op::parameter, Type::i64, {}, index});
    program.requirements.push_back({Requirement::Kind::at_most, "call", {extent, bound}});
  }
  return program;
}

Program with_extents_as_result(Program program, const Ids& extents) {
  if (extents.empty()) return program;
  const Id list = program.add({Op::stack, Type::i64, extents});
  program.results.push_back({Type::i64, {{Type::i64, 0}}, {list}});
  return program;
}

Program measuring(Program program, const Ids& extents) {
  program.results.clear();
  // Checking a later size could need these very ones. The program itself still checks it.
  std::erase_if(program.requirements, [&](const Requirement& requirement) {
    return std::ranges::any_of(requirement.values, [&](Id value) {
      return !program.is_on_host(value) && value > extents.back();
    });
  });
  return with_extents_as_result(std::move(program), extents);
}

}  // namespace segfold::ir
