// Who runs a case: segfold under each strategy, and the peers.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/suite/suite.hpp"
#include "bench/sweep/results.hpp"
#include "bench/timing/machine.hpp"

namespace segfold::bench {

/// A case with its operands in place.
struct Trial {
  const Case& item;
  const Inputs& inputs;
  std::span<const Placed> outputs;

  /// With pointers into the device's memory, or the host's.
  Call call(bool on_device) const;
};

/// One way of a contender's to run a trial.
struct Entry {
  std::string name;
  Timer timer;
  /// Brings the last call's results into the host memory of the trial's outputs.
  std::function<void()> collect;
  bool deterministic = true;
};

/// An entry for a call that writes the trial's outputs on the device.
Entry device_entry(const Machine& machine, const Trial& trial, Variant variant);

struct Peer {
  std::string name;
  std::string version;
  /// Empty if the peer cannot run the trial. Throws if it fails.
  std::function<std::vector<Entry>(const Trial&)> entries;
  pid_t process = 0;  // if it runs in another
};

std::vector<std::string> peer_names();

/// The named peers, or with no names all that this build and `python` have for the machine.
/// Throws, saying how to get it, if a named one is missing.
std::vector<Peer> find_peers(const Machine& machine, const std::vector<std::string>& names,
                             const std::filesystem::path& python);

struct Forced {
  std::string name;
  Options options;
};

/// Each strategy and each finish that a caller can force.
const std::vector<Forced>& forced_choices();

/// The strategy that Larsen and Henriksen's rule picks for blocks of 256 threads.
Strategy published_rule(std::int64_t segments, std::int64_t length);

}  // namespace segfold::bench
