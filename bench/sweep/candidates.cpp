#include <fmt/core.h>

#include <algorithm>

#include "bench/sweep/referee.hpp"

namespace segfold::bench {
namespace {

bool wanted(const std::vector<std::string>& names, std::string_view name) {
  return std::count(names.begin(), names.end(), name) > 0;
}

/// A GPU's thread takes 40 ms or so over this many costly elements, and a good plan takes about
/// one.
constexpr std::int64_t most_elements_per_thread = 1 << 16;

/// The least that the busiest thread of a stage reduces.
std::int64_t elements_per_thread(const Plan::Stage& stage) {
  if (stage.strategy == Strategy::many_segment) return stage.segment_length;
  std::int64_t threads = 1;
  for (const Plan::Kernel& kernel : stage.kernels)
    threads = std::max(threads, kernel.blocks * kernel.threads);
  return stage.segments * stage.segment_length / threads;
}

/// A forced choice that the library will not plan is refused. Any other error is a failure.
Candidate plan_candidate(Candidate candidate, const std::function<dynamic::Program()>& make,
                         dynamic::Arguments arguments, bool on_cpu) {
  Measurement& measurement = candidate.measurement;
  try {
    measurement.status = measurement.role == role::selector ? "failed" : "refused";
    candidate.program = make();
    std::int64_t longest = 0;
    for (const Plan::Stage& stage : candidate.program->explain(arguments).stages) {
      longest = std::max(longest, elements_per_thread(stage));
      measurement.detail +=
          (measurement.detail.empty() ? "" : "+") + std::string(name_of(stage.strategy));
      candidate.launches +=
          fmt::format("{} {};", name_of(stage.strategy), static_cast<int>(stage.finish));
      for (const Plan::Kernel& kernel : stage.kernels) {
        candidate.launches += fmt::format("{} {} {} {};", kernel.name, kernel.blocks,
                                          kernel.threads, kernel.shared_bytes);
      }
    }
    if (!on_cpu && measurement.role != role::selector && longest > most_elements_per_thread) {
      measurement.status = "too-slow";
      measurement.detail +=
          fmt::format(": not run, since one thread would take {} elements", longest);
      return candidate;
    }
    measurement.status = "failed";
    candidate.program->compile(arguments);
    measurement.status = "ok";
  } catch (const Error& error) {
    measurement.detail = error.what();
  }
  return candidate;
}

}  // namespace

std::vector<Candidate> prepare_candidates(const Contest& contest, const Case& item,
                                          const Inputs& inputs) {
  const std::vector<dynamic::Argument> arguments = inputs.arguments();
  const bool on_cpu = inputs.arrays.front().view.device.is_cpu();
  std::vector<Candidate> candidates;
  const auto add = [&](const std::string& name, std::string_view role, bool typed,
                       Options options) {
    const auto make = [&] {
      const dynamic::Program& traced = item.workload().program;
      if (typed) return traced.with(options);
      return dynamic::Program(dynamic::Definition::parse(traced.definition().text()), options);
    };
    candidates.push_back(
        plan_candidate({{name, std::string(role)}, {}, typed}, make, arguments, on_cpu));
  };

  if (wanted(contest.strategies, "selector")) {
    for (const std::string& name : contest.interfaces)
      add(name, role::selector, name == "typed", {});
  }
  const bool regular = !item.offsets && item.family != "keyed" && item.family != "filter" &&
                       item.family != "order" && item.family != "groups";
  if (!regular) return candidates;
  const bool typed = contest.interfaces.front() == "typed";
  for (const auto& [name, options] : forced_choices()) {
    if (wanted(contest.strategies, name)) add(name, role::forced, typed, options);
  }
  if (wanted(contest.strategies, "published") && item.family != "scan") {
    add("published", role::baseline, typed,
        {.strategy = published_rule(item.segments, item.length)});
  }
  return candidates;
}

}  // namespace segfold::bench
