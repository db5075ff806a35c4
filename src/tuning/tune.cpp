// The autotuner: strategies and finishes first, then the grain of the best.
#include <algorithm>
#include <chrono>
#include <set>

#include "ir/fail.hpp"
#include "segfold/profile.hpp"
#include "src/program_state.hpp"

namespace segfold {
namespace {

/// Long enough that the clock, and the wait for a GPU, are a small part of a sample.
constexpr double seconds_per_sample = 2e-3;
constexpr int samples_per_trial = 7;
/// A candidate must win by more than the noise of a timing.
constexpr double required_share = 0.97;
/// One sample is enough to reject a candidate that is this many times slower.
constexpr double hopeless = 2;

class Tuner {
 public:
  Tuner(const dynamic::Program& program, const dynamic::Device& device,
        dynamic::Arguments arguments)
      : definition_(program.definition()),
        device_(device),
        arguments_(arguments),
        results_(dynamic::Program(definition_)(arguments)) {
    for (const dynamic::Buffer& result : results_) outputs_.push_back(&result.view);
    device_.synchronize();
  }

  std::vector<Profile::Trial> run() {
    for (const Finish finish : {Finish::automatic, Finish::tree, Finish::atomic}) {
      for (int strategy = 0; strategy <= static_cast<int>(Strategy::columns); ++strategy) {
        attempt({static_cast<Strategy>(strategy), finish});
      }
    }
    Options options = best().options;
    for (options.grain = -Options::max_grain; options.grain <= Options::max_grain; ++options.grain)
      attempt(options);
    return trials_;
  }

  const Profile::Trial& best() const { return trials_[best_]; }

 private:
  void attempt(const Options& options) {
    const dynamic::Program candidate(definition_, options);
    Plan plan;
    try {
      plan = candidate.explain(arguments_);
    } catch (const Error&) {
      return;  // it cannot be forced on this shape or operator
    }
    std::string launches;
    for (const Plan::Stage& stage : plan.stages) {
      launches += name_of(stage.finish);
      for (const Plan::Kernel& kernel : stage.kernels) {
        launches += fmt::format(" {} {} {} {};", kernel.name, kernel.blocks, kernel.threads,
                                kernel.shared_bytes);
      }
    }
    if (!tried_.insert(launches).second) return;
    trials_.push_back({options, measure(candidate)});
    if (trials_.back().seconds < required_share * best().seconds) best_ = trials_.size() - 1;
  }

  double sample(const dynamic::Program& candidate, int calls) const {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) candidate.into(outputs_, arguments_);
    device_.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  double measure(const dynamic::Program& candidate) const {
    sample(candidate, 1);  // compiles
    const int calls =
        1 + static_cast<int>(seconds_per_sample / std::max(sample(candidate, 1), 1e-7));
    std::vector<double> samples{sample(candidate, calls)};
    if (!trials_.empty() && samples[0] > hopeless * best().seconds) return samples[0];
    while (samples.size() < samples_per_trial) samples.push_back(sample(candidate, calls));
    std::ranges::sort(samples);
    return samples[samples_per_trial / 2];
  }

  dynamic::Definition definition_;
  dynamic::Device device_;
  dynamic::Arguments arguments_;
  std::vector<dynamic::Buffer> results_;
  std::vector<const dynamic::View*> outputs_;
  std::set<std::string> tried_;
  std::vector<Profile::Trial> trials_;
  std::size_t best_ = 0;
};

}  // namespace

std::vector<Profile::Trial> Profile::tune(const dynamic::Program& program,
                                          dynamic::Arguments arguments) {
  const runtime::ProgramState state(program.definition(), {});
  const dynamic::Device device = state.device_for(arguments, std::nullopt);
  if (device.name().ends_with(runtime::simulated_suffix)) {
    fail("tune: the simulator's timings mean nothing. Tune on the CPU or on a real GPU");
  }
  Tuner tuner(program, device, arguments);
  std::vector<Trial> trials = tuner.run();
  entries_[state.profile_key(device.backend->target(),
                             state.signature().describe(arguments, std::nullopt))] =
      tuner.best().options;
  return trials;
}

std::optional<Options> Profile::find(const dynamic::Program& program,
                                     dynamic::Arguments arguments) const {
  const runtime::ProgramState state(program.definition(), {}, *this);
  const dynamic::Device device = state.device_for(arguments, std::nullopt);
  return state.tuned(device.backend->target(), state.signature().describe(arguments, std::nullopt));
}

}  // namespace segfold
