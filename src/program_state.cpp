#include "src/program_state.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "codegen/planner.hpp"
#include "ir/deeper.hpp"
#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "src/cache/cache.hpp"
#include "src/once_map.hpp"
#include "src/per_thread.hpp"

namespace segfold::runtime {
namespace {

/// Bounds the memory of a program whose shapes keep changing.
constexpr std::size_t most_plans = 1024;

/// A thread's last calls, which it finds again without a lock or an allocation.
struct Recent {
  static constexpr std::size_t size = 16;

  std::vector<std::int64_t> key;
  /// By the hash of their keys.
  std::array<std::shared_ptr<const Prepared>, size> calls;
  /// Where in `calls` each program's latest was, by its serial number.
  std::array<std::uint8_t, size> latest{};
};

std::atomic<std::int64_t> next_serial;

}  // namespace

ProgramState::ProgramState(dynamic::Definition definition, Options options, Profile profile)
    : definition_(std::move(definition)),
      options_(options),
      profile_(std::move(profile)),
      signature_(dynamic::Access::program(definition_)),
      serial_(next_serial++) {
  if (options.strategy > Strategy::columns) {
    fail("only large-segment, small-segment, many-segment and columns can be forced");
  }
  if (options.grain < -Options::max_grain || options.grain > Options::max_grain) {
    fail("the grain must lie from -{0} to {0}, and is {1}", Options::max_grain, options.grain);
  }
}

ProgramState::~ProgramState() {
  // Threads may go on holding the plans, but they look only at the keys, which match no other call.
  for (auto& [key, entry] : plans_) entry.prepared->loaded.reset();
}

Profile::Key ProgramState::profile_key(const codegen::Target& target, const ir::Call& call) const {
  std::vector<std::string> shapes;
  for (const ir::Parameter& parameter : dynamic::Access::program(definition_).parameters) {
    const ir::Operand& operand = call.arguments[shapes.size()];
    shapes.push_back(
        parameter.is_segments ? fmt::format("{} segments over {}", operand.extents[0] - 1,
                                            operand.last - operand.first)
        : parameter.rank == 0
            ? fmt::format("scalar {}", operand.value)
            : fmt::format("{} by {}",
                          fmt::join(std::span(operand.extents.data(), parameter.rank), "x"),
                          fmt::join(std::span(operand.strides.data(), parameter.rank), ",")));
  }
  return {digest({definition_.text()}), codegen::name_of(target),
          fmt::format("{}", fmt::join(shapes, "; "))};
}

std::optional<Options> ProgramState::tuned(const codegen::Target& target,
                                           const ir::Call& call) const {
  if (profile_.size() == 0) return std::nullopt;
  const auto found = profile_.entries_.find(profile_key(target, call));
  return found != profile_.entries_.end() ? std::optional(found->second) : std::nullopt;
}

codegen::Executable ProgramState::plan(const codegen::Target& target, const ir::Call& call) const {
  const ir::DefaultFloatMode mode;
  return ir::deeper([&] {
    const std::optional<Options> entry = tuned(target, call);
    codegen::Executable executable = codegen::plan(dynamic::Access::program(definition_), call,
                                                   target, entry.value_or(options_));
    if (profile_.size() > 0)
      executable.plan.tuning = entry ? Plan::Tuning::used : Plan::Tuning::missed;
    return executable;
  });
}

template <class Take>
bool ProgramState::visit_key(const Backend& backend, dynamic::Arguments arguments,
                             dynamic::Outputs outputs, Take take) const {
  const auto take_view = [&](const dynamic::View& view) {
    const std::int64_t address = reinterpret_cast<std::intptr_t>(view.data);
    bool more = take(std::int64_t{view.element.bytes} << 32 | (view.rank & 0xffff) << 16 |
                     int(view.element.type) << 8 | (view.writable ? 32 : 0) |
                     (address == 0 ? 16 : 0) | (address & 15));
    for (int axis = 0; more && axis < std::min(view.rank, max_rank); ++axis)
      more = take(view.extents[axis]) && take(view.strides[axis]);
    return more;
  };
  bool more = take(serial_) && take(reinterpret_cast<std::intptr_t>(&backend));
  for (std::size_t parameter = 0; more && parameter < arguments.size(); ++parameter) {
    const dynamic::Argument& argument = arguments[parameter];
    if (argument.segments != nullptr) {
      const SegmentsData& data = argument.segments->data();
      more = take(data.checked ? -2 : -3) && take(data.first) && take(data.last) &&
             take_view(data.offsets.view);
      continue;
    }
    more = argument.view != nullptr ? take_view(*argument.view) : take(-1);
    if (more && signature_.shapes_depend_on(parameter))
      more = take(static_cast<std::int64_t>(signature_.scalar_bits(parameter, argument)));
  }
  for (const dynamic::View* output : outputs) more = more && take_view(*output);
  return more;
}

const Prepared& ProgramState::prepare(Backend& backend, dynamic::Arguments arguments,
                                      dynamic::Outputs outputs) {
  Recent& recent = per_thread<Recent>();
  std::uint8_t& latest = recent.latest[serial_ % Recent::size];
  if (const Prepared* call = recent.calls[latest].get()) {
    auto next = call->key.begin();
    const auto end = call->key.end();
    const auto matches = [&](std::int64_t word) { return next != end && word == *next++; };
    if (visit_key(backend, arguments, outputs, matches) && next == end) return *call;
  }

  recent.key.clear();
  std::uint64_t hash = 0;
  visit_key(backend, arguments, outputs, [&](std::int64_t word) {
    recent.key.push_back(word);
    hash = hash * 31 + word;
    return true;
  });
  latest = (hash * 0x9e3779b97f4a7c15 >> 32) % Recent::size;
  std::shared_ptr<const Prepared>& call = recent.calls[latest];
  if (!call || call->key != recent.key)
    call = find_or_make(recent.key, backend, arguments, outputs);
  return *call;
}

std::shared_ptr<const Prepared> ProgramState::find_or_make(Key key, Backend& backend,
                                                           dynamic::Arguments arguments,
                                                           dynamic::Outputs outputs) {
  {
    const std::lock_guard lock(table_mutex());
    if (const auto found = plans_.find(key); found != plans_.end()) {
      found->second.last_use = ++uses_;
      return found->second.prepared;
    }
  }
  const ir::Call call =
      signature_.describe(arguments, outputs.empty() ? std::nullopt : std::optional(outputs));
  signature_.check_pointers(arguments, outputs);

  const ir::DefaultFloatMode mode;  // even joining paths raises FE_INEXACT
  auto made = std::make_shared<Prepared>();
  made->key = key;
  made->loaded = backend.load(plan(backend.target(), call));
  for (const dynamic::Argument& argument : arguments) {
    made->spans.push_back(view_of(argument) != nullptr ? span_of(*view_of(argument)) : Span());
  }
  for (const dynamic::View* output : outputs) made->spans.push_back(span_of(*output));
  const ir::Program& program = dynamic::Access::program(definition_);
  for (const ir::Result& result : program.results) {
    const std::span extents(call.results[made->results.size()].extents.data(),
                            program.rank(result.values[0]));
    made->results.push_back(dynamic::Device().view(result.element, nullptr, extents, true));
  }

  Plans::node_type dropped;  // destroyed after the lock is released
  const std::lock_guard lock(table_mutex());
  if (plans_.size() >= most_plans) dropped = take_least_recently_used();
  return plans_.try_emplace(std::move(key), Entry{made, ++uses_}).first->second.prepared;
}

ProgramState::Plans::node_type ProgramState::take_least_recently_used() {
  // Warm calls leave no trace here, but their threads hold their plans.
  const auto recency = [](const Plans::value_type& plan) {
    return std::pair(plan.second.prepared.use_count() > 1, plan.second.last_use);
  };
  const auto oldest = std::ranges::min_element(plans_, {}, recency);
  return recency(*oldest).first ? Plans::node_type() : plans_.extract(oldest);
}

}  // namespace segfold::runtime
