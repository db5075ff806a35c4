// PTX, decoded for execution.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "src/simulator/ptx/instruction.hpp"

namespace segfold::simulator::ptx {

/// Each state space but global memory has a window of addresses below 2^32. An address is then the
/// same in its own space and in the generic one, and fits a 32-bit register.
enum class Window : std::uint8_t { none, shared, local, parameters, data };
inline constexpr int window_bits = 28;

constexpr std::uint64_t start_of(Window window) {
  return static_cast<std::uint64_t>(window) << window_bits;
}
constexpr Window window_of(std::uint64_t address) {
  return address < start_of(Window::data) + (1U << window_bits)
             ? static_cast<Window>(address >> window_bits)
             : Window::none;
}

struct Kernel {
  int start = 0;
  int parameter_bytes = 0;
  int max_threads = 1024;
  int cluster_blocks = 1;
};

/// A line of the source, and the location that its function was inlined at.
struct Location {
  int line = 0;
  int caller = no_location;
};

/// Nothing recurses, so every function's registers and local variables have fixed places.
struct Module {
  std::vector<Instruction> code;
  std::map<std::string, Kernel, std::less<>> kernels;
  std::vector<Lanes> constants;
  /// The targets of indexed branches.
  std::vector<std::vector<int>> jump_tables;
  std::vector<Location> locations;
  /// Read-only variables, such as the tables of NVIDIA's math functions.
  std::vector<std::uint8_t> data;
  int functions = 0;
  /// Of one thread.
  int registers = 0;
  int local_bytes = 0;
};

/// Throws an `Error` that names any instruction or directive that the simulator does not know.
Module parse(std::string_view text);

/// Renumbers registers densely. Those that live within one basic block share numbers, which keeps
/// a warp's registers in the host's cache.
void allocate_registers(Module& module);

}  // namespace segfold::simulator::ptx
