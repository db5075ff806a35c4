// Checks and times every contender on a case.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/sweep/contenders.hpp"
#include "bench/sweep/watchdog.hpp"

namespace segfold::bench {

struct Contest {
  /// "selector", "published", and the names of `forced_choices`.
  std::vector<std::string> strategies;
  /// "typed" and "runtime". Forced strategies run through the first.
  std::vector<std::string> interfaces;
  std::vector<Peer> peers;
  double budget = 0;  // seconds for the race of one case
};

/// One way to run a case with segfold.
struct Candidate {
  Measurement measurement;  // not yet timed, and not ok if it cannot be
  std::optional<dynamic::Program> program = {};
  bool typed = true;
  /// Candidates with the same text here run the same kernels in the same way.
  std::string launches = {};
};

/// Traces, plans and compiles. Any number of threads may call it.
std::vector<Candidate> prepare_candidates(const Contest& contest, const Case& item,
                                          const Inputs& inputs);

class Referee {
 public:
  Referee(Machine& machine, const Contest& contest, const Watchdog& watchdog,
          std::span<const Case> cases);

  CaseResult run(const Case& item, const Inputs& inputs, const std::vector<Candidate>& candidates);

 private:
  struct Field;

  /// Runs the entry once and checks its results. That call is cold, so its time is never scored.
  Measurement check(const Trial& trial, const Entry& entry, Measurement measurement);
  void enter_segfold(const Trial& trial, const std::vector<Candidate>& candidates, Field& field);
  void enter_baselines(const Trial& trial, Field& field);
  void enter_peer(const Trial& trial, const Peer& peer, Field& field);

  Machine& machine_;
  const Contest& contest_;
  const Watchdog& watchdog_;
  std::shared_ptr<const Block> actual_;
  std::shared_ptr<const Block> expected_;
};

}  // namespace segfold::bench
