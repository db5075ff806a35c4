#include "src/accumulator/split_program.hpp"

#include "src/accumulator/transaction.hpp"

namespace segfold::runtime {
namespace {

dynamic::Definition defined(const ir::Program& program) {
  return dynamic::Access::definition(std::make_shared<ir::Program>(program));
}

dynamic::Definition copy_of_field(const ir::Parameter& parameter, std::size_t field) {
  dynamic::Builder builder;
  if (parameter.is_segments) {
    builder.result(builder.parameter(Type::i64, 1));
  } else if (parameter.element.type == Type::record) {
    const dynamic::Record record{parameter.element.bytes, parameter.fields};
    builder.result(builder.parameter(record, parameter.rank)[field]);
  } else {
    builder.result(builder.parameter(parameter.element.type, parameter.rank));
  }
  return builder.finish();
}

}  // namespace

SplitProgram::SplitProgram(const ProgramState& origin, std::vector<int> chunked_parameters)
    : chunked(std::move(chunked_parameters)),
      split(ir::split(dynamic::Access::program(origin.definition()), chunked)),
      text(defined(split.whole).text()),
      signature(split.arguments),
      add(origin, split.add),
      merge(defined(split.merge), {}),
      start(defined(split.start)),
      finish(defined(split.finish)),
      commit(commit_program(split.add)) {
  for (const auto [parameter, field] : split.kept)
    keep.emplace_back(copy_of_field(split.whole.parameters[parameter], field));
}

void start(const SplitProgram& program, AccumulatorState& state) {
  const dynamic::Buffer nothing = state.device.empty(Type::boolean, std::array{std::int64_t{0}});
  state.arrays = program.start(Remembered(program, state).with({&nothing, 1}));
}

Remembered::Remembered(const SplitProgram& program, const AccumulatorState& state) {
  const std::vector<ir::Parameter>& parameters = program.split.start.parameters;
  for (const std::optional<std::int64_t>& setting : state.settings) {
    arguments_.emplace_back(Literal{parameters[arguments_.size()].element.type,
                                    static_cast<std::uint64_t>(setting.value_or(0))});
  }
  for (const dynamic::Buffer& kept : state.kept) {
    if (parameters[arguments_.size()].is_segments) {
      arguments_.emplace_back(segments_.emplace_back(dynamic::Segments::from_offsets(kept.view)));
    } else {
      arguments_.emplace_back(kept);
    }
  }
}

dynamic::Arguments Remembered::with(std::span<const dynamic::Buffer> arrays) {
  arguments_.insert(arguments_.end(), arrays.begin(), arrays.end());
  return arguments_;
}

}  // namespace segfold::runtime
