// Checks and times every contender on a case.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/sweep/contenders.hpp"

namespace segfold::bench {

struct Contest {
  /// "selector", "published", and the names of `forced_choices`.
  std::vector<std::string> strategies;
  /// "typed" and "runtime". Forced strategies run through the first.
  std::vector<std::string> interfaces;
  std::vector<Peer> peers;
  double budget = 0;  // seconds of repeats for each measurement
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
  Referee(Machine& machine, const Contest& contest, std::span<const Case> cases);

  CaseResult run(const Case& item, const Inputs& inputs, const std::vector<Candidate>& candidates);

 private:
  /// Checks the entry's results, and then times it.
  void measure(const Trial& trial, const Entry& entry, double rival, Measurement& result);
  Measurement measure_peer(const Trial& trial, const Peer& peer, double rival);
  void measure_segfold(const Trial& trial, const std::vector<Candidate>& candidates,
                       CaseResult& result);

  Machine& machine_;
  const Contest& contest_;
  std::shared_ptr<const Block> actual_;
  std::shared_ptr<const Block> expected_;
};

}  // namespace segfold::bench
