#pragma once

#include <string>

#include "src/simulator/kernels/machine.hpp"

namespace segfold::simulator {

/// A CUDA kernel, built by the host compiler against the checking primitives.
struct HostKernel {
  std::string name;
  std::string source;
  sf::simulated::Entry entry = nullptr;

  HostKernel(std::string name, std::string source);

  /// The text of a line that a primitive reported.
  std::string line(int number) const;
};

}  // namespace segfold::simulator
