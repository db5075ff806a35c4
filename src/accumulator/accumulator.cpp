#include "segfold/dynamic/accumulator.hpp"

#include <algorithm>
#include <new>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/split/copier.hpp"
#include "src/accumulator/runs.hpp"
#include "src/accumulator/stored.hpp"

namespace segfold::dynamic {
namespace {

using runtime::AccumulatorState;
using runtime::Remembered;
using runtime::SplitProgram;
using Known = std::optional<std::int64_t>;

const SplitProgram& parts_of(const std::shared_ptr<const SplitProgram>& program) {
  if (!program) fail("the accumulator was moved from");
  return *program;
}

/// Nothing if the argument is of another kind, or if the host would have to wait for it.
Known setting_of(const SplitProgram& program, ir::Setting setting, const Argument& argument) {
  if (argument.segments != nullptr) return argument.segments->count();
  if (setting.axis != ir::Setting::scalar)
    return argument.view != nullptr ? Known(argument.view->extents[setting.axis]) : std::nullopt;
  if (argument.view != nullptr && !argument.view->device.is_cpu() && !setting.sets_shape)
    return std::nullopt;
  return static_cast<std::int64_t>(program.signature.scalar_bits(setting.parameter, argument));
}

bool disagree(const Known& a, const Known& b) { return a && b && *a != *b; }

[[noreturn]] void refuse_change(std::string_view operation, const SplitProgram& program,
                                ir::Setting setting, std::int64_t before, std::int64_t now) {
  const ir::Parameter& parameter = program.split.whole.parameters[setting.parameter];
  const std::string argument = program.signature.name_of_argument(setting.parameter);
  if (setting.axis != ir::Setting::scalar) {
    fail(
        "{}: axis {} of {} had {} places, and now has {}. Only the outer axis of a chunked "
        "argument may change",
        operation, setting.axis, argument, before, now);
  }
  const auto shown = [&](std::int64_t bits) {
    return ir::value_of({parameter.element.type, static_cast<std::uint64_t>(bits)});
  };
  fail("{}: {} was {}, and is now {}. An argument that is not chunked must stay the same",
       operation, argument, shown(before), shown(now));
}

AccumulatorState first_state(const SplitProgram& program, const Device& device,
                             Arguments arguments) {
  AccumulatorState state{device};
  for (const ir::Setting setting : program.split.settings)
    state.settings.push_back(setting_of(program, setting, arguments[setting.parameter]));
  for (const ir::Kept kept : program.split.kept) {
    const Program& copy = program.keep[state.kept.size()];
    Argument argument = arguments[kept.parameter];
    Buffer offsets;
    if (argument.segments != nullptr) argument = offsets = argument.segments->wide_offsets();
    const View* view = argument.view;
    const ir::Result& result = Access::program(copy.definition()).results[0];
    const Buffer& own = state.kept.emplace_back(
        device.empty(result.element, view != nullptr ? std::span(view->extents).first(view->rank)
                                                     : std::span<const std::int64_t>()));
    copy.into({&own.view}, {argument});
  }
  start(program, state);
  return state;
}

/// Through the host, which orders it after all work on the old stream, and before any more there.
AccumulatorState moved_to(const Device& device, const AccumulatorState& state) {
  const auto move = [&](std::vector<Buffer> arrays) {
    for (Buffer& array : arrays) {
      const View& view = array.view;
      const Buffer on_host =
          Device::cpu().empty(view.element, std::span(view.extents).first(view.rank));
      view.download(on_host.view.data);
      array = device.upload(view.element, on_host.view.data, view.size(),
                            std::span(view.extents).first(view.rank));
    }
    return arrays;
  };
  return {device, state.settings, move(state.kept), move(state.arrays)};
}

bool has_program(const runtime::Stored& stored, const SplitProgram& program) {
  if (stored.chunked != program.chunked) return false;
  if (stored.text == program.text) return true;
  // Another release may number or print it differently.
  const Definition parsed = Definition::parse(stored.text);
  const auto renumbered = std::make_shared<ir::Program>(ir::renumbered(Access::program(parsed)));
  return Access::definition(renumbered).text() == program.text;
}

AccumulatorState restored(const SplitProgram& program, const runtime::Stored& stored,
                          const Device& device) {
  const ir::Split& split = program.split;
  bool fits = stored.settings.size() == split.settings.size() &&
              stored.arrays.size() == split.kept.size() + split.add.results.size();
  for (std::size_t at = 0; fits && at < stored.settings.size(); ++at) {
    const ir::Setting setting = split.settings[at];
    const Known& value = stored.settings[at];
    fits = setting.axis != ir::Setting::scalar ? value >= 0 : value || !setting.sets_shape;
  }
  if (!fits) fail("load: the state in the bytes does not fit their program");

  AccumulatorState state{device, stored.settings};
  for (const auto& [type, extents, bytes] : stored.arrays) {
    (state.kept.size() < split.kept.size() ? state.kept : state.arrays)
        .push_back(device.upload(type, bytes.data(), std::ssize(bytes) / size_of(type), extents));
  }
  try {
    const ir::DefaultFloatMode mode;
    Remembered remembered(program, state);
    remembered.with(state.arrays);
    program.merge.signature().describe(remembered.with(state.arrays), std::nullopt);
  } catch (const Error& error) {
    fail("load: the state in the bytes does not fit their program ({})", error.what());
  }
  return state;
}

}  // namespace

Accumulator::Accumulator(const Program& program, std::vector<int> chunked) {
  program.definition();  // throws if it was moved from
  std::ranges::sort(chunked);
  chunked.erase(std::unique(chunked.begin(), chunked.end()), chunked.end());
  program_ = program.state_->splits().get(chunked, [&] {
    const ir::DefaultFloatMode mode;
    return std::make_shared<const SplitProgram>(*program.state_, chunked);
  });
}

Accumulator Accumulator::resume(std::string_view bytes, std::optional<Device> device) {
  const runtime::Stored stored = runtime::read_stored(bytes);
  Accumulator accumulator(Program(Definition::parse(stored.text)), stored.chunked);
  accumulator.load(bytes, device);
  return accumulator;
}

Accumulator::Accumulator(const Accumulator& other) : program_(other.program_) {
  if (other.state_) state_ = std::make_unique<AccumulatorState>(other.state_->copy());
}

Accumulator::Accumulator(Accumulator&& other) noexcept = default;

Accumulator& Accumulator::operator=(Accumulator other) noexcept {
  std::swap(program_, other.program_);
  std::swap(state_, other.state_);
  return *this;
}

Accumulator::~Accumulator() = default;

void Accumulator::add(Arguments arguments) {
  const SplitProgram& program = parts_of(program_);
  program.signature.check_counts(arguments, std::nullopt);
  const Device device = runtime::device_of(arguments, {});
  // The call below checks them too, but a bad one must not reach what comes before it.
  const auto check_arguments = [&] {
    const ir::DefaultFloatMode mode;
    program.signature.describe(arguments, std::nullopt);
    program.signature.check_pointers(arguments, {});
  };

  std::unique_ptr<AccumulatorState> fresh;
  if (!state_) {
    check_arguments();
    fresh = std::make_unique<AccumulatorState>(first_state(program, device, arguments));
  } else {
    for (std::size_t at = 0; const ir::Setting setting : program.split.settings) {
      const Known before = state_->settings[at++];
      const Known now = setting_of(program, setting, arguments[setting.parameter]);
      if (!disagree(before, now)) continue;
      check_arguments();
      refuse_change("add", program, setting, *before, *now);
    }
    if (state_->device != device)
      fresh = std::make_unique<AccumulatorState>(moved_to(device, in_one_run(program, *state_)));
  }

  add_chunk(program, arguments, fresh ? *fresh : *state_);
  if (fresh) state_ = std::move(fresh);
}

void Accumulator::merge(const Accumulator& later) {
  const SplitProgram& program = parts_of(program_);
  const SplitProgram& other = parts_of(later.program_);
  if (&other != &program && (other.chunked != program.chunked || other.text != program.text))
    fail("merge: the accumulators have different programs, or chunk different parameters");
  if (!later.state_) return;
  if (!state_) {
    state_ = Accumulator(later).state_;
    return;
  }
  for (std::size_t at = 0; const ir::Setting setting : program.split.settings) {
    const Known before = state_->settings[at];
    const Known now = later.state_->settings[at++];
    if (disagree(before, now)) refuse_change("merge", program, setting, *before, *now);
  }
  AccumulatorState theirs = in_one_run(program, *later.state_);
  if (theirs.device != state_->device) theirs = moved_to(state_->device, theirs);
  merge_run(program, theirs.arrays, *state_);
}

std::vector<LazyBuffer> Accumulator::result() const {
  const SplitProgram& program = parts_of(program_);
  if (!state_ && program.split.needs_arguments) {
    fail(
        "result: nothing has been added, and the result depends on arguments or their shapes. Add "
        "a chunk, which may be empty");
  }
  AccumulatorState state = state_ ? in_one_run(program, *state_) : AccumulatorState{Device::best()};
  if (!state_) {
    state.settings.assign(program.split.settings.size(), 0);
    start(program, state);
  }
  return program.finish.enqueue(Remembered(program, state).with(state.arrays));
}

std::string Accumulator::save() const {
  try {
    const SplitProgram& program = parts_of(program_);
    return write_stored(program, state_ ? in_one_run(program, *state_) : AccumulatorState());
  } catch (const std::bad_alloc&) {
    fail("save: out of memory for the bytes");
  }
}

void Accumulator::load(std::string_view bytes, std::optional<Device> device) {
  const SplitProgram& program = parts_of(program_);
  const runtime::Stored stored = runtime::read_stored(bytes);
  if (!has_program(stored, program)) {
    fail(
        "load: the bytes were saved by another program, or with other parameters chunked. If an "
        "earlier release traced this one differently, go on with Accumulator::resume");
  }
  if (stored.arrays.empty() && stored.settings.empty()) return state_.reset();
  if (!device) device = state_ ? state_->device : Device::best();
  state_ = std::make_unique<AccumulatorState>(restored(program, stored, *device));
}

}  // namespace segfold::dynamic
