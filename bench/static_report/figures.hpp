// Static figures of a benchmark case on an H100. They bound what a kernel can do; none is a speed.
#pragma once

#include <string>

#include "bench/suite/suite.hpp"
#include "src/simulator/simulator.hpp"

namespace segfold::bench {

/// Of the case's main kernel: the one that can keep the most loads in flight.
struct CodeFigures {
  std::string strategy;
  std::string kernel;
  int kernels = 0;
  int registers = 0;
  /// The stack of a thread. Math functions with a slow path for huge arguments have one too.
  int local_bytes = 0;
  /// Resident threads, as a share of the most.
  double occupancy = 0;
  int load_bytes = 0;
  /// Per multiprocessor, if all its resident threads are at their peak.
  double bytes_in_flight = 0;
  double waves = 0;
};

/// `inputs` need no values.
CodeFigures read_code(const Case& item, const Inputs& inputs);

/// Runs the case on a simulated H100 with a single multiprocessor.
simulator::Traffic count_traffic(const Case& item);

}  // namespace segfold::bench
