#include "codegen/aliases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ir/lower/scalars.hpp"

namespace segfold::codegen {
namespace {

/// That of scratch memory.
constexpr int copy_alignment = 256;

bool uses(const Launch& launch, int slot) {
  return std::ranges::count(launch.words, slot, &Word::slot) > 0;
}

bool is_safe(const Executable& executable, const ir::Call& call, ir::Alias alias) {
  const int result = slot::result(static_cast<int>(call.arguments.size()), alias.result);
  bool is_overwritten = false;
  for (const Launch& launch : executable.launches) {
    const bool writes = uses(launch, result);
    if (uses(launch, slot::argument(alias.argument)) &&
        (is_overwritten || (writes && !launch.in_place)))
      return false;
    is_overwritten |= writes;
  }
  return true;
}

ir::Program copying(const ir::Parameter& parameter) {
  ir::Program program;
  program.parameters = {parameter};
  ir::Result result{parameter.element, parameter.fields, {}};
  for (const dynamic::Field& field : parameter.fields)
    result.values.push_back(
        program.add({ir::Op::parameter, field.type, {}, 0, result.values.size()}));
  program.results = {result};
  return program;
}

/// Makes the operand row-major, and returns its bytes.
Size compact(ir::Operand& operand, const ir::Parameter& parameter) {
  Size bytes = parameter.element.bytes;
  for (int axis = parameter.rank; axis-- > 0; bytes *= operand.extents[axis])
    operand.strides[axis] = bytes;
  operand.misalignment = 0;
  return bytes;
}

/// Makes the words of one slot count from `base`.
void redirect(Executable& executable, int slot, Word base) {
  for (Launch& launch : executable.launches) {
    for (Word& word : launch.words) {
      if (word.slot == slot) word = {base.slot, base.offset + word.offset};
    }
  }
}

}  // namespace

bool maps_in_place(const ir::Graph& graph, const ir::Stage& stage, const ir::Call& call) {
  const ir::Phase& phase = stage.phases.front();
  if (stage.phases.size() > 1 || stage.segments || !phase.folds.empty() || !phase.scans.empty() ||
      !phase.scatters.empty() || !phase.segment_stores.empty())
    return false;
  bool reads = false;
  bool only_there = true;
  for (const ir::Alias alias : call.aliases) {
    std::vector<std::span<const ir::Id>> places;
    for (const ir::Store& store : phase.element_stores) {
      const ir::Load place = ir::as_load(graph[store.place]);
      if (place.memory == call.arguments.size() + alias.result) places.push_back(place.indices);
    }
    if (places.empty()) continue;
    ir::Ids roots = ir::element_roots(graph, stage, phase);
    roots.push_back(phase.segment_fault);
    ir::walk(graph, roots, [&](ir::Id id) {
      const ir::Node& node = graph[id];
      if ((node.op != ir::Op::load && node.op != ir::Op::parameter) ||
          node.index != std::uint32_t(alias.argument))
        return true;
      reads = true;
      // Every thread reads what depends on no axis.
      only_there &= !graph.free(id).empty() && std::ranges::any_of(places, [&](auto place) {
        return std::ranges::equal(place, ir::as_load(node).indices);
      });
      return true;
    });
  }
  return reads && only_there;
}

Executable plan_around_aliases(
    const ir::Program& program, ir::Call call,
    const std::function<Executable(const ir::Program&, const ir::Call&)>& plan) {
  Executable executable = plan(program, call);
  const auto unsafe = std::ranges::find_if_not(
      call.aliases, [&](ir::Alias alias) { return is_safe(executable, call, alias); });
  if (unsafe == call.aliases.end()) return executable;

  const int argument = unsafe->argument;
  std::erase_if(call.aliases, [&](ir::Alias alias) { return alias.argument == argument; });
  const ir::Parameter& parameter = program.parameters[argument];
  const ir::Operand given = call.arguments[argument];
  const Size bytes = round_up(compact(call.arguments[argument], parameter), copy_alignment);
  executable = plan_around_aliases(program, call, plan);
  redirect(executable, slot::scratch, {slot::scratch, bytes});
  redirect(executable, slot::argument(argument), {slot::scratch});

  Executable copy = plan(copying(parameter), {{given}, {call.arguments[argument]}, call.tape});
  redirect(copy, slot::scratch, {slot::scratch, bytes});
  redirect(copy, slot::result(1, 0), {slot::scratch});
  redirect(copy, slot::argument(0), {slot::argument(argument)});
  redirect(copy, slot::scalar(0), {slot::scalar(argument)});
  for (Plan::Stage& stage : copy.plan.stages)
    stage.reason = fmt::format("copies argument {}, which an output overwrites", argument + 1);

  executable.launches.insert(executable.launches.begin(), copy.launches.begin(),
                             copy.launches.end());
  executable.plan.stages.insert(executable.plan.stages.begin(), copy.plan.stages.begin(),
                                copy.plan.stages.end());
  executable.scratch_bytes = bytes + larger(executable.scratch_bytes, copy.scratch_bytes);
  executable.plan.temporary_bytes += bytes.hint();
  return executable;
}

}  // namespace segfold::codegen
