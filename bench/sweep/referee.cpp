#include "bench/sweep/referee.hpp"

#include <algorithm>
#include <limits>

#include "bench/sweep/check.hpp"

namespace segfold::bench {
namespace {

constexpr double unrivalled = std::numeric_limits<double>::infinity();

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

double seconds_of(const Measurement* measurement) {
  return measurement != nullptr ? measurement->seconds : unrivalled;
}

}  // namespace

Referee::Referee(Machine& machine, const Contest& contest, std::span<const Case> cases)
    : machine_(machine), contest_(contest) {
  std::int64_t bytes = 0;
  for (const Case& item : cases) bytes = std::max(bytes, output_span(item));
  actual_ = std::make_shared<Block>(machine.device(), bytes);
  expected_ = std::make_shared<Block>(dynamic::Device::cpu(), bytes);
}

void Referee::measure(const Trial& trial, const Entry& entry, double rival, Measurement& result) {
  const Case& item = trial.item;
  try {
    machine_.poison(*actual_, output_span(item));
    const double first = entry.timer(1);
    entry.collect();
    for (std::size_t i = 0; i < item.outputs.size(); ++i) {
      const std::byte* actual = trial.outputs[i].host;
      const std::byte* expected = expected_->host.get() + (actual - actual_->host.get());
      const std::string mismatch = find_mismatch(item.outputs[i], actual, expected, item.tolerance);
      if (mismatch.empty()) continue;
      result.status = "wrong";
      result.detail += ": in output " + std::to_string(i) + ", " + mismatch;
      return;
    }
    const Timing timing = repeat(entry.timer, first, contest_.budget, rival);
    result.seconds = timing.seconds;
    result.samples = timing.samples;
  } catch (const std::exception& error) {
    result.status = "failed";
    result.detail = error.what();
  }
}

Measurement Referee::measure_peer(const Trial& trial, const Peer& peer, double rival) {
  const Measurement blank{peer.name, std::string(role::peer)};
  Measurement best = blank;
  best.status = "unsupported";
  const bool must_repeat_its_bits = trial.item.op == Operator::keyed_sum && !trial.item.any_order;
  try {
    for (const Entry& entry : peer.entries(trial)) {
      if (must_repeat_its_bits && !entry.deterministic) continue;
      Measurement variant = blank;
      variant.detail = entry.name;
      measure(trial, entry, best.ok() ? std::min(rival, best.seconds) : rival, variant);
      if (!best.ok() || (variant.ok() && variant.seconds < best.seconds)) best = variant;
    }
  } catch (const std::exception& error) {
    best.status = "failed";
    best.detail = error.what();
  }
  if (machine_.device().is_cpu()) settle(peer.process);
  return best;
}

void Referee::measure_segfold(const Trial& trial, const std::vector<Candidate>& candidates,
                              CaseResult& result) {
  std::map<std::pair<std::string, bool>, Measurement> measured;
  for (const Candidate& candidate : candidates) {
    Measurement measurement = candidate.measurement;
    if (measurement.ok()) {
      // Timing one plan twice would only measure noise.
      const auto [known, fresh] =
          measured.try_emplace({candidate.launches, candidate.typed}, measurement);
      if (fresh) {
        const auto call = candidate.typed ? trial.item.workload().typed_call : runtime_call;
        const Variant variant{{}, call(*candidate.program, trial.inputs, trial.outputs)};
        const double rival =
            measurement.role == role::selector ? unrivalled : seconds_of(result.segfold());
        measure(trial, device_entry(machine_, trial, variant), rival, known->second);
      }
      measurement = known->second;
      measurement.contender = candidate.measurement.contender;
      measurement.role = candidate.measurement.role;
    }
    result.measurements.push_back(measurement);
  }

  if (!trial.inputs.segments || result.segfold() == nullptr) return;
  const auto first_use = [&, program = *candidates.front().program] {
    Inputs inputs = trial.inputs;
    inputs.segments = dynamic::Segments::from_offsets(inputs.offsets->view);
    runtime_call(program, inputs, trial.outputs)();
  };
  Measurement measurement{"first-use", std::string(role::selector)};
  measurement.detail = result.segfold()->detail;
  measure(trial, device_entry(machine_, trial, {{}, first_use}), unrivalled, measurement);
  result.measurements.push_back(measurement);
}

CaseResult Referee::run(const Case& item, const Inputs& inputs,
                        const std::vector<Candidate>& candidates) {
  CaseResult result{item.name,     item.family, std::string(name_of(item.op)),           item.size,
                    item.segments, item.length, item.read_bytes() + item.written_bytes()};
  const std::vector<Placed> expected = place_outputs(item, expected_);
  const std::vector<Placed> outputs = place_outputs(item, actual_);
  const Trial trial{item, inputs, outputs};
  const bool on_cpu = machine_.device().is_cpu();
  openmp_peer(Trial{item, inputs, expected}.call(false)).front().run();

  if (item.memory_bound && (machine_.is_gpu() || (on_cpu && !item.calls_exp))) {
    machine_.poison(*actual_, output_span(item));
    const auto [kernel, timing] =
        machine_.ceiling(item.read_bytes(), item.written_bytes(), *actual_, contest_.budget);
    result.measurements.push_back(
        {"ceiling", std::string(role::baseline), "ok", timing.seconds, timing.samples, kernel});
  }
  if (on_cpu) settle();
  measure_segfold(trial, candidates, result);
  for (const Peer& peer : contest_.peers) {
    result.measurements.push_back(
        measure_peer(trial, peer, seconds_of(result.fastest(role::peer))));
  }
  return result;
}

}  // namespace segfold::bench
