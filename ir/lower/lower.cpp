#include "ir/deeper.hpp"
#include "ir/float_mode.hpp"
#include "ir/lower/passes.hpp"

namespace segfold::ir {
namespace {

void add_memory(Schedule& schedule, Memory::Kind kind, std::size_t index, const Operand& operand,
                int element_bytes, int rank) {
  schedule.memories.push_back({kind,
                               static_cast<int>(index),
                               element_bytes,
                               {operand.extents.begin(), operand.extents.begin() + rank},
                               {operand.strides.begin(), operand.strides.begin() + rank},
                               operand.misalignment});
}

}  // namespace

Schedule lower(const Program& program, const Call& call, const FusionRule& fuses) {
  Schedule schedule;
  for (std::size_t index = 0; index < program.parameters.size(); ++index) {
    const Parameter& parameter = program.parameters[index];
    const Operand& operand = call.arguments[index];
    add_memory(schedule, Memory::Kind::argument, index, operand,
               parameter.is_segments ? size_of(operand.offsets.type) : parameter.element.bytes,
               parameter.is_segments ? 1 : parameter.rank);
  }
  for (std::size_t index = 0; index < program.results.size(); ++index) {
    const Result& result = program.results[index];
    add_memory(schedule, Memory::Kind::result, index, call.results[index], result.element.bytes,
               program.rank(result.values[0]));
  }

  std::vector<Output> outputs = scalarise(program, call, Sizes(program, call.arguments), schedule);
  place_folds(outputs, call, schedule);
  form_stages(outputs, call, fuses, schedule);
  pack_temporaries(schedule);
  return schedule;
}

void check_lowers(const Program& program) {
  // Only a concat inside a map or a monoid can fail to lower, so other programs skip the trial.
  bool at_risk = false;
  for (Id id = 0; id < program.graph().size(); ++id) {
    at_risk |= program[id].op == Op::concat && !program.graph().free(id).empty();
  }
  if (!at_risk) return;
  Operand operand{.offsets = {.last = 2}};
  operand.extents.fill(2);
  const Call call{std::vector(program.parameters.size(), operand),
                  std::vector(program.results.size(), operand)};
  const DefaultFloatMode mode;
  deeper([&] { lower(program, call, [](const auto&...) { return true; }); });
}

}  // namespace segfold::ir
