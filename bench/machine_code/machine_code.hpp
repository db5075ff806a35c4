// What the disassembly of a kernel says about its loads.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace segfold::bench {

/// A stretch of instructions, read from top to bottom as if no branch were taken.
struct Stretch {
  /// Per thread, by loads of read-only global memory and by copies to shared memory.
  int bytes_loaded = 0;
  /// The most that were on their way when the first was needed: bytes, and 16-byte loads.
  int bytes_in_flight = 0;
  int vectors_in_flight = 0;
};

struct MachineCode {
  /// Without subroutines, such as the slow path of a division.
  Stretch whole;
  /// The innermost of those that load inputs.
  std::vector<Stretch> loops;
  int widest_load = 0;
  bool copies_to_shared = false;
  /// Loads and stores of local memory: spills, and arrays indexed at run time.
  int local_accesses = 0;
};

/// SEGFOLD_NVDISASM, or else nvdisasm on the PATH.
std::optional<std::string> find_disassembler();

/// The listing of a cubin. Throws `Error` if there is no disassembler.
std::string disassemble(std::string_view cubin);

MachineCode read_machine_code(const std::string& listing);

}  // namespace segfold::bench
