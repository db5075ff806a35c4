// What the warps of a launch have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "src/simulator/global_memory.hpp"
#include "src/simulator/ptx/module.hpp"
#include "src/simulator/traffic.hpp"

namespace segfold::simulator {

/// A loaded module.
struct Image {
  ptx::Module module;
  /// Before its headers are included.
  std::string source;

  /// The lines of source that an instruction came from, innermost first, for an error.
  std::string describe(int instruction) const;
};

struct Grid {
  std::shared_ptr<const Image> image;
  std::string name;
  int device = 0;
  int blocks = 0;
  int cluster_blocks = 1;
  int threads = 0;
  int shared_bytes = 0;
  std::vector<std::uint8_t> parameters;
};

struct Machine {
  explicit Machine(GlobalMemory& memory) : global(memory) {}

  GlobalMemory& global;
  Ordering ordering;
  std::mt19937_64 schedule;
  std::optional<TrafficCounter> traffic;

  const Grid* grid = nullptr;
  /// Accesses that only repeated earlier ones, since any warp made a new one.
  std::int64_t idle_polls = 0;

  /// What is running, and so is to blame for an error.
  int thread = 0;
  int instruction = 0;
};

}  // namespace segfold::simulator
