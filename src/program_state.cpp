#include "src/program_state.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "codegen/planner.hpp"
#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/stack_room.hpp"
#include "src/cache/cache.hpp"
#include "src/per_thread.hpp"

namespace segfold::runtime {
namespace {

/// A thread's last calls, which it finds again without a lock or a replay of guards. That makes a
/// small sum of rows 3 times as fast as through the plan table (0.13 us against 0.39 on a Zen 5).
struct Recent {
  /// In the set that the hash of its key picks, a new call takes the place of the oldest.
  struct Set {
    std::array<Prepared, 4> calls;
    unsigned oldest = 0;
  };

  std::array<Set, 8> sets;

  // Of the call that is being prepared.
  std::vector<std::int64_t> key;
  PlanTable::Kind kind;
  std::vector<std::int64_t> registers;
};

std::atomic<std::int64_t> next_serial;

/// A call's shapes as a profile has them.
struct Shapes {
  std::string text;
  /// Those in the text.
  std::vector<ir::Size> numbers;
};

Shapes shapes_of(const ir::Program& program, const ir::Call& call) {
  std::vector<std::string> texts;
  std::vector<ir::Size> numbers;
  for (const ir::Parameter& parameter : program.parameters) {
    const ir::Operand& operand = call.arguments[texts.size()];
    const std::span extents(operand.extents.data(), parameter.rank);
    const std::span strides(operand.strides.data(), parameter.rank);
    if (parameter.is_segments) {
      numbers.insert(numbers.end(),
                     {operand.extents[0] - 1, operand.offsets.last - operand.offsets.first});
      texts.push_back(fmt::format("{} segments over {}", numbers.end()[-2], numbers.back()));
    } else if (parameter.rank == 0) {
      numbers.push_back(operand.value);
      texts.push_back(fmt::format("scalar {}", std::uint64_t(operand.value.hint())));
    } else {
      numbers.insert(numbers.end(), extents.begin(), extents.end());
      numbers.insert(numbers.end(), strides.begin(), strides.end());
      texts.push_back(fmt::format("{} by {}", fmt::join(extents, "x"), fmt::join(strides, ",")));
    }
  }
  return {fmt::format("{}", fmt::join(texts, "; ")), std::move(numbers)};
}

std::vector<ir::Size> numbers_in(const std::string& text) {
  std::vector<ir::Size> numbers;
  for (const char* next = text.c_str(); (next = std::strpbrk(next, "-0123456789")) != nullptr;) {
    char* end = nullptr;
    numbers.emplace_back(std::strtoull(next, &end, 10));
    next = std::max<const char*>(end, next + 1);
  }
  return numbers;
}

}  // namespace

ProgramState::ProgramState(dynamic::Definition definition, Options options, Profile profile)
    : definition_(std::move(definition)),
      origin_(definition_),
      options_(options),
      profile_(std::move(profile)),
      signature_(dynamic::Access::program(definition_)),
      serial_(next_serial++),
      sizes_from_data_{
          ir::has_data_extents(dynamic::Access::program(definition_), ir::Checking::checked),
          ir::has_data_extents(dynamic::Access::program(definition_), ir::Checking::unchecked)} {
  if (options.strategy > Strategy::columns) {
    fail("only large-segment, small-segment, many-segment and columns can be forced");
  }
  if (options.grain < -Options::max_grain || options.grain > Options::max_grain) {
    fail("the grain must lie from -{0} to {0}, and is {1}", Options::max_grain, options.grain);
  }
}

ProgramState::ProgramState(const ProgramState& origin, ir::Program derived)
    : ProgramState(dynamic::Access::definition(std::make_shared<ir::Program>(std::move(derived))),
                   origin.options_, origin.profile_) {
  origin_ = origin.origin_;
}

[[gnu::noinline]] const DataSizes* ProgramState::find_data_sizes(dynamic::Arguments arguments) {
  const ir::Checking checking = checking_of(arguments);
  if (!sizes_from_data(checking)) return nullptr;
  return data_sizes_.get(checking, [&] { return std::make_unique<DataSizes>(*this, checking); })
      .get();
}

Profile::Key ProgramState::profile_key(const codegen::Target& target, const ir::Call& call) const {
  return {digest({origin_.text()}), codegen::name_of(target),
          shapes_of(dynamic::Access::program(origin_), call).text};
}

std::optional<Options> ProgramState::tuned(const codegen::Target& target,
                                           const ir::Call& call) const {
  if (profile_.size() == 0) return std::nullopt;
  const Shapes shapes = shapes_of(dynamic::Access::program(origin_), call);
  const Profile::Key own = profile_key(target, call);
  // Sizes are compared and not text, so that calls which no entry matches can share a class.
  for (const auto& [key, options] : profile_.entries_) {
    if (key.program != own.program || key.device != own.device) continue;
    if (std::ranges::equal(numbers_in(key.shapes), shapes.numbers) && key.shapes == own.shapes)
      return options;
  }
  return std::nullopt;
}

codegen::Executable ProgramState::plan(const codegen::Target& target, const ir::Call& call) const {
  const ir::DefaultFloatMode mode;
  return ir::with_stack_room([&] {
    const std::optional<Options> entry = tuned(target, call);
    codegen::Executable executable = codegen::plan(dynamic::Access::program(definition_), call,
                                                   target, entry.value_or(options_));
    if (profile_.size() > 0)
      executable.plan.tuning = entry ? Plan::Tuning::used : Plan::Tuning::missed;
    return executable;
  });
}

// Flattening all but `fill` takes 15% off a repeated call on 64 elements (11 ns on a Zen 5).
[[gnu::flatten]] const Prepared& ProgramState::prepare(Backend& backend,
                                                       dynamic::Arguments arguments,
                                                       dynamic::Outputs outputs) {
  Recent& recent = per_thread<Recent>();
  recent.key.clear();
  std::uint64_t hash = 0;
  const auto append = [&](std::int64_t word) {
    recent.key.push_back(word);
    hash = hash * 31 + word;
  };
  append(serial_);
  append(reinterpret_cast<std::intptr_t>(&backend));
  signature_.visit_call(arguments, outputs, append, append);

  Recent::Set& set = recent.sets[(hash * 0x9e3779b97f4a7c15 >> 32) % recent.sets.size()];
  for (const Prepared& call : set.calls) {
    if (call.key == recent.key) return call;
  }
  Prepared& prepared = set.calls[set.oldest++ % set.calls.size()];
  prepared.key.clear();  // so that it matches no call if this one is refused
  fill(prepared, backend, arguments, outputs);
  prepared.key = recent.key;  // a copy, so that the next call finds room for its key
  return prepared;
}

[[gnu::noinline]] void ProgramState::fill(Prepared& prepared, Backend& backend,
                                          dynamic::Arguments arguments, dynamic::Outputs outputs) {
  PlanTable::Kind& kind = per_thread<Recent>().kind;
  std::vector<std::int64_t>& registers = per_thread<Recent>().registers;
  kind.assign(1, reinterpret_cast<std::intptr_t>(&backend));
  std::size_t inputs = 0;
  signature_.visit_call(
      arguments, outputs, [&](std::int64_t word) { kind.push_back(word); },
      [&](std::int64_t size) {
        if (++inputs >= registers.size()) registers.resize(inputs + 1);
        registers[inputs] = size;
      });

  const ir::DefaultFloatMode mode;  // even joining paths raises FE_INEXACT
  prepared.plan = plans_.find(kind, registers);
  if (!prepared.plan) {
    const ir::Call call =
        signature_.describe(arguments, outputs.empty() ? std::nullopt : std::optional(outputs));
    signature_.check_pointers(arguments, outputs);
    // A scalar on the device has been read again.
    std::ranges::copy(call.tape->inputs(), registers.begin() + 1);
    prepared.plan = plans_.add(kind, registers, load(backend, call));
  }
  prepared.plan->size_class.read_outputs(registers, prepared.numbers);
  prepared.spans.clear();
  Signature::check_views(arguments, outputs, prepared.spans);
}

LoadedPlan ProgramState::load(Backend& backend, const ir::Call& call) const {
  const codegen::Executable executable = plan(backend.target(), call);
  std::unique_ptr<const Loaded> loaded = backend.load(executable);
  std::vector<ir::Size> outputs = codegen::numbers_of(executable);
  std::vector<ResultShape> results;
  const ir::Program& program = dynamic::Access::program(definition_);
  for (const ir::Result& result : program.results) {
    const std::span extents(call.results[results.size()].extents.data(),
                            program.rank(result.values[0]));
    results.push_back({result.element, extents.size(), outputs.size()});
    outputs.insert(outputs.end(), extents.begin(), extents.end());
  }
  return {ir::SizeClass(*call.tape, outputs), std::move(loaded), std::move(results)};
}

}  // namespace segfold::runtime
