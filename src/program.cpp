// Calling a program.
#include "segfold/dynamic/program.hpp"

#include <algorithm>
#include <set>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "src/call.hpp"
#include "src/toolchain.hpp"

namespace segfold::dynamic {
namespace {

using runtime::DataSizes;
using runtime::ProgramState;

ProgramState& state_of(const std::shared_ptr<ProgramState>& state) {
  if (!state) fail("the program was moved from");
  return *state;
}

/// Plans each program that a call runs, and hands it to `use`. Returns them as one plan.
template <class Use>
Plan plan_call(ProgramState& state, const codegen::Target& target, Arguments arguments, bool into,
               Use use) {
  const ir::DefaultFloatMode mode;
  const DataSizes* sizes = state.data_sizes(arguments);
  Plan whole;
  for (const DataSizes::Run& run :
       sizes != nullptr ? sizes->runs(arguments, into)
                        : std::vector{DataSizes::Run{&state, DataSizes::Arguments(arguments)}}) {
    const codegen::Executable executable =
        run.state->plan(target, run.state->signature().describe(run.arguments, std::nullopt));
    use(executable);
    Plan plan = executable.plan;
    if (run.measures && !plan.stages.empty())
      plan.stages.back().reason += "; the host then waits for a size, which this plan guesses";
    plan.stages.insert(plan.stages.begin(), whole.stages.begin(), whole.stages.end());
    plan.temporary_bytes = std::max(plan.temporary_bytes, whole.temporary_bytes);
    whole = std::move(plan);
  }
  return whole;
}

/// The same for the call with outputs too, if its kernels may differ.
template <class Use>
Plan plan_both_calls(ProgramState& state, const codegen::Target& target, Arguments arguments,
                     Use use) {
  if (state.data_sizes(arguments) != nullptr) plan_call(state, target, arguments, true, use);
  return plan_call(state, target, arguments, false, use);
}

}  // namespace

Program::Program(Definition definition, Options options)
    : state_(std::make_shared<ProgramState>(std::move(definition), options)) {}

const Definition& Program::definition() const { return state_of(state_).definition(); }

Program Program::with(Options options) const { return Program(definition(), options); }

Program Program::tuned(const Profile& profile) const {
  Program copy = *this;
  copy.state_ = std::make_shared<ProgramState>(definition(), state_->options(), profile);
  return copy;
}

std::vector<LazyBuffer> Program::enqueue(Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  if (const DataSizes* sizes = state.data_sizes(arguments)) return sizes->call(device, arguments);
  return call_prepared(state, state.prepare(*device.backend, arguments, {}), device, arguments);
}

std::vector<Buffer> Program::operator()(Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  if (state.data_sizes(arguments) == nullptr) {
    return runtime::call_prepared<Buffer>(state, state.prepare(*device.backend, arguments, {}),
                                          device, arguments);
  }
  std::vector<Buffer> results;
  for (const LazyBuffer& result : enqueue(arguments))
    results.push_back({result.view(), result.room.owner});
  return results;
}

[[gnu::flatten]] void Program::into(Outputs outputs, Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, outputs);
  if (const DataSizes* sizes = state.data_sizes(arguments)) [[unlikely]]
    return sizes->call_into(device, outputs, arguments);
  call_into(state, device, outputs, arguments);
}

Plan Program::explain(Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  return plan_call(state, device.backend->target(), arguments, false, [](const auto&) {});
}

Plan Program::compile(Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  runtime::Backend& backend = *device.backend;
  Plan plan = plan_both_calls(state, backend.target(), arguments,
                              [&](const auto& executable) { backend.load(executable); });
  backend.unload_unused(device.stream);
  return plan;
}

Plan Program::compile_for(std::string_view gpu_model, Arguments arguments) const {
  const ir::DefaultFloatMode mode;
  ProgramState& state = state_of(state_);
  state.signature().check_counts(arguments, std::nullopt);
  const codegen::Gpu gpu = codegen::gpu_model(gpu_model);
  std::set<std::string> distinct;
  const auto add = [&](const std::vector<codegen::Launch>& launches) {
    for (const codegen::Launch& launch : launches) distinct.insert(launch.source);
  };
  Plan plan = plan_both_calls(state, gpu, arguments,
                              [&](const auto& executable) { add(executable.launches); });
  for (const Argument& argument : arguments) {
    if (argument.segments == nullptr) continue;
    for (const runtime::MakingCall& call : argument.segments->data().made_by) {
      const std::vector<const View*> outputs = call.output_list();
      const ir::Call described =
          call.program->signature().describe(std::array{Argument(call.input)}, outputs);
      add(call.program->plan(gpu, described).launches);
    }
  }
  const std::vector sources(distinct.begin(), distinct.end());
  runtime::compile_in_parallel(sources.size(), [&](std::size_t index) {
    runtime::compile_module(sources[index], {gpu.architecture}, runtime::LineInfo::omitted,
                            runtime::Storing::required);
  });
  return plan;
}

}  // namespace segfold::dynamic
