#include "bench/sweep/referee.hpp"

#include <algorithm>

#include "bench/sweep/check.hpp"

namespace segfold::bench {
namespace {

std::int64_t padded(std::int64_t bytes) {
  constexpr std::int64_t alignment = 256;
  return (bytes + alignment - 1) / alignment * alignment;
}

std::int64_t output_span(const Case& item) {
  std::int64_t bytes = 0;
  for (const Operand& output : item.outputs) bytes += padded(output.bytes());
  return bytes;
}

std::vector<Placed> place_outputs(const Case& item, const std::shared_ptr<const Block>& block) {
  std::vector<Placed> outputs;
  std::int64_t first_byte = 0;
  for (const Operand& output : item.outputs) {
    outputs.emplace_back(output, block, first_byte);
    first_byte += padded(output.bytes());
  }
  return outputs;
}

/// The part of an output that holds results.
Operand used_part(const Case& item, std::size_t index, const std::byte* expected) {
  Operand output = item.outputs[index];
  if (item.op == Operator::filter && index == 0) {
    const auto* ends = reinterpret_cast<const std::int64_t*>(expected + padded(output.bytes()));
    output.extents = {ends[item.outputs[1].size() - 1]};
  }
  return output;
}

/// After a kernel's fault, every call to a GPU fails.
bool is_usable(const dynamic::Device& device) try {
  device.synchronize();
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

/// The measurements of a case, and the runners that give them their times.
struct Referee::Field {
  static constexpr std::size_t untimed = -1;

  std::size_t add_runner(const Entry& entry, const Pool& pool) {
    runners.push_back({entry.timer, pool});
    return runners.size() - 1;
  }

  /// A contender with several measurements keeps its best.
  std::vector<Measurement> run(double budget) {
    const std::vector<Timing> timings = race(runners, budget);
    std::vector<Measurement> best;
    for (auto& [measurement, runner] : measurements) {
      if (runner != untimed) {
        measurement.seconds = timings[runner].seconds;
        measurement.samples = timings[runner].samples;
      }
      if (best.empty() || best.back().contender != measurement.contender) {
        best.push_back(measurement);
      } else if (!best.back().ok() ||
                 (measurement.ok() && measurement.seconds < best.back().seconds)) {
        best.back() = measurement;
      }
    }
    return best;
  }

  std::vector<Runner> runners;
  std::vector<std::pair<Measurement, std::size_t>> measurements;
};

Referee::Referee(Machine& machine, const Contest& contest, const Watchdog& watchdog,
                 std::span<const Case> cases)
    : machine_(machine), contest_(contest), watchdog_(watchdog) {
  std::int64_t bytes = 0;
  for (const Case& item : cases) bytes = std::max(bytes, output_span(item));
  actual_ = std::make_shared<Block>(machine.device(), bytes);
  expected_ = std::make_shared<Block>(dynamic::Device::cpu(), bytes);
}

Measurement Referee::check(const Trial& trial, const Entry& entry, Measurement measurement) {
  const Case& item = trial.item;
  if (const auto abandoned = watchdog_.abandoned(item.name, measurement)) return *abandoned;
  try {
    machine_.poison(*actual_, output_span(item));
    {
      const std::jthread watch = watchdog_.watch(item.name, measurement);
      entry.timer(1);
    }
    entry.collect();
    for (std::size_t i = 0; i < item.outputs.size() && measurement.ok(); ++i) {
      const std::byte* actual = trial.outputs[i].host;
      const std::byte* expected = expected_->host.get() + (actual - actual_->host.get());
      const std::string mismatch =
          find_mismatch(used_part(item, i, expected), actual, expected, item.tolerance);
      if (mismatch.empty()) continue;
      measurement.status = "wrong";
      measurement.detail += ": in output " + std::to_string(i) + ", " + mismatch;
    }
  } catch (const std::exception& error) {
    if (!is_usable(machine_.device())) watchdog_.abandon(item.name, measurement, error.what());
    measurement.status = "failed";
    measurement.detail = error.what();
  }
  return measurement;
}

void Referee::enter_peer(const Trial& trial, const Peer& peer, Field& field) {
  const bool must_repeat_its_bits =
      !trial.item.any_order &&
      (trial.item.op == Operator::keyed_sum || trial.item.op == Operator::masked_keyed_sum);
  const Pool pool{peer.name, peer.process};
  const std::string role(role::peer);
  field.measurements.push_back({{peer.name, role, "unsupported"}, Field::untimed});
  try {
    for (const Entry& entry : peer.entries(trial)) {
      if (must_repeat_its_bits && !entry.deterministic) continue;
      const Measurement first =
          check(trial, entry, {.contender = peer.name, .role = role, .detail = entry.name});
      field.measurements.emplace_back(first,
                                      first.ok() ? field.add_runner(entry, pool) : Field::untimed);
    }
  } catch (const std::exception& error) {
    field.measurements.push_back({{peer.name, role, "failed", 0, 0, error.what()}, Field::untimed});
  }
  settle(pool);
}

void Referee::enter_segfold(const Trial& trial, const std::vector<Candidate>& candidates,
                            Field& field) {
  const auto enter = [&](const Measurement& blank, std::function<void()> call) {
    const Entry entry = device_entry(machine_, trial, {{}, std::move(call)});
    const Measurement first = check(trial, entry, blank);
    return std::pair(first, first.ok() ? field.add_runner(entry, {}) : Field::untimed);
  };
  std::map<std::pair<std::string, bool>, std::pair<Measurement, std::size_t>> entered;
  for (const Candidate& candidate : candidates) {
    const Measurement& blank = candidate.measurement;
    if (!blank.ok()) {
      field.measurements.emplace_back(blank, Field::untimed);
      continue;
    }
    // Timing one plan twice would only measure noise.
    const auto [plan, is_new] = entered.try_emplace({candidate.launches, candidate.typed});
    if (is_new) {
      const auto call = candidate.typed ? trial.item.workload().typed_call : runtime_call;
      plan->second = enter(blank, call(*candidate.program, trial.inputs, trial.outputs));
    }
    Measurement& measurement = field.measurements.emplace_back(plan->second).first;
    measurement.contender = blank.contender;
    measurement.role = blank.role;
  }

  if (!trial.inputs.segments || field.runners.empty() || !candidates.front().measurement.ok())
    return;
  const auto first_use = [&trial, program = *candidates.front().program] {
    Inputs inputs = trial.inputs;
    inputs.segments = dynamic::Segments::from_offsets(inputs.offsets->view);
    runtime_call(program, inputs, trial.outputs)();
  };
  Measurement blank = candidates.front().measurement;
  blank.contender = "first-use";
  field.measurements.push_back(enter(blank, first_use));
}

void Referee::enter_baselines(const Trial& trial, Field& field) {
  const Case& item = trial.item;
  const auto enter = [&](const std::string& name, Variant variant, const Pool& pool) {
    const Entry entry = device_entry(machine_, trial, std::move(variant));
    field.measurements.push_back({{name, std::string(role::baseline), "ok", 0, 0, entry.name},
                                  field.add_runner(entry, pool)});
  };
  const auto enter_stream = [&](const std::string& name, std::int64_t read, std::int64_t written) {
    enter(name, machine_.ceiling(read, written, *actual_, contest_.budget), {"openmp"});
  };
  if (const auto& [name, workload] = item.yardstick; workload) {
    const Workload& plain = workload();
    const auto call = plain.typed_call(plain.program, trial.inputs, trial.outputs);
    call();  // compiles
    enter(name, {{}, call}, {});
  }
  if (item.memory_bound && (machine_.is_gpu() || (machine_.device().is_cpu() && !item.calls_exp))) {
    machine_.poison(*actual_, output_span(item));
    enter_stream("ceiling", item.read_bytes(), item.written_bytes());
    if (item.beside_copy) enter_stream("copy", item.inputs[0].bytes(), item.inputs[0].bytes());
  }
}

CaseResult Referee::run(const Case& item, const Inputs& inputs,
                        const std::vector<Candidate>& candidates) {
  CaseResult result{item.name,     item.family, std::string(name_of(item.op)),           item.size,
                    item.segments, item.length, item.read_bytes() + item.written_bytes()};
  const std::vector<Placed> expected = place_outputs(item, expected_);
  const std::vector<Placed> outputs = place_outputs(item, actual_);
  const Trial trial{item, inputs, outputs};
  openmp_peer(Trial{item, inputs, expected}.call(false)).front().run();

  settle({});

  Field field;
  enter_segfold(trial, candidates, field);
  enter_baselines(trial, field);
  for (const Peer& peer : contest_.peers) enter_peer(trial, peer, field);
  result.measurements = field.run(contest_.budget);
  return result;
}

}  // namespace segfold::bench
