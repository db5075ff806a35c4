// Calling a program.
#include "segfold/dynamic/program.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "codegen/cuda/segments/make_segments.hpp"
#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "src/program_state.hpp"
#include "src/toolchain.hpp"

namespace segfold::dynamic {
namespace {

using runtime::Prepared;
using runtime::ProgramState;

/// Enough for most programs, whose calls then allocate nothing.
constexpr std::size_t slots_on_stack = 96;

ProgramState& state_of(const std::shared_ptr<ProgramState>& state) {
  if (!state) fail("the program was moved from");
  return *state;
}

/// Whether the address range of an output meets that of an argument or an earlier output.
bool may_overlap(const Prepared& prepared, Arguments arguments, Outputs outputs) {
  const auto view = [&](std::size_t operand) {
    return operand < arguments.size() ? runtime::view_of(arguments[operand])
                                      : outputs[operand - arguments.size()];
  };
  for (std::size_t output = arguments.size(); output < prepared.spans.size(); ++output) {
    for (std::size_t other = 0; other < output; ++other) {
      if (view(other) == nullptr) continue;
      const std::int64_t distance = reinterpret_cast<std::intptr_t>(view(other)->data) -
                                    reinterpret_cast<std::intptr_t>(view(output)->data);
      const runtime::Span a = prepared.spans[output];
      const runtime::Span b = prepared.spans[other];
      if (a.begin < distance + b.end && distance + b.begin < a.end) return true;
    }
  }
  return false;
}

template <class OutputAddress>
void run(const ProgramState& state, const Prepared& prepared, const Device& device,
         Arguments arguments, int result_count, OutputAddress output_address) {
  namespace slot = codegen::slot;
  const auto argument_count = static_cast<int>(arguments.size());
  const std::size_t count = slot::result(argument_count, result_count);
  std::array<std::uint64_t, slots_on_stack> few;
  std::vector<std::uint64_t> many(count > few.size() ? count : 0);
  const std::span slots(many.empty() ? few.data() : many.data(), count);

  std::fill_n(slots.begin(), slot::argument(0), 0);
  for (int index = 0; index < argument_count; ++index) {
    const View* view = runtime::view_of(arguments[index]);
    slots[slot::argument(index)] =
        view != nullptr ? reinterpret_cast<std::uintptr_t>(view->data) : 0;
    slots[slot::scalar(index)] =
        view != nullptr ? 0 : state.signature().scalar_bits(index, arguments[index]);
  }
  for (int index = 0; index < result_count; ++index) {
    slots[slot::result(argument_count, index)] =
        reinterpret_cast<std::uintptr_t>(output_address(index));
  }
  prepared.plan->loaded->run(device.stream, slots, codegen::Numbers(prepared.numbers.data()));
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

std::vector<Buffer> Program::operator()(Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  const Prepared& prepared = state.prepare(*device.backend, arguments, {});
  std::vector<Buffer> results;
  results.reserve(prepared.plan->results.size());
  for (const runtime::ResultShape& shape : prepared.plan->results) {
    results.push_back(device.empty(
        shape.element, std::span(prepared.numbers).subspan(shape.first_extent, shape.rank)));
  }
  run(state, prepared, device, arguments, static_cast<int>(results.size()),
      [&](int index) { return results[index].view.data; });
  return results;
}

[[gnu::flatten]] void Program::into(Outputs outputs, Arguments arguments) const {
  ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, outputs);
  const Prepared& prepared = state.prepare(*device.backend, arguments, outputs);
  if (may_overlap(prepared, arguments, outputs))
    state.signature().check_overlaps(arguments, outputs);
  run(state, prepared, device, arguments, static_cast<int>(outputs.size()),
      [&](int index) { return outputs[index]->data; });
}

Plan Program::explain(Arguments arguments) const {
  const ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  return state.plan(device.backend->target(), state.signature().describe(arguments, std::nullopt))
      .plan;
}

Plan Program::compile(Arguments arguments) const {
  const ir::DefaultFloatMode mode;
  const ProgramState& state = state_of(state_);
  const Device device = state.device_for(arguments, std::nullopt);
  runtime::Backend& backend = *device.backend;
  const codegen::Executable executable =
      state.plan(backend.target(), state.signature().describe(arguments, std::nullopt));
  backend.load(executable);
  backend.unload_unused(device.stream);
  return executable.plan;
}

Plan Program::compile_for(std::string_view gpu_model, Arguments arguments) const {
  const ir::DefaultFloatMode mode;
  const ProgramState& state = state_of(state_);
  state.signature().check_counts(arguments, std::nullopt);
  const codegen::Gpu gpu = codegen::gpu_model(gpu_model);
  const codegen::Executable executable =
      state.plan(gpu, state.signature().describe(arguments, std::nullopt));
  std::vector<codegen::Launch> launches = executable.launches;
  // Nothing tells how the program's Segments will be made, so it gets the kernels of every way.
  if (std::ranges::any_of(arguments, &Argument::segments))
    std::ranges::copy(codegen::cuda::make_segments_kernels(), std::back_inserter(launches));
  runtime::compile_in_parallel(launches.size(), [&](std::size_t index) {
    runtime::compile_module(launches[index].source, {gpu.architecture}, runtime::LineInfo::omitted,
                            runtime::Storing::required);
  });
  return executable.plan;
}

}  // namespace segfold::dynamic
