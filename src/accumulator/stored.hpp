// The bytes of a saved accumulator. docs/scaling.md gives the format.
#pragma once

#include "src/accumulator/split_program.hpp"

namespace segfold::runtime {

/// Refers to the bytes that it was read from. Nothing in it has been compared with its program.
struct Stored {
  struct Array {
    Type type = Type::boolean;
    std::vector<std::int64_t> extents;
    std::string_view bytes;
  };

  std::vector<int> chunked;
  std::vector<std::optional<std::int64_t>> settings;
  /// The kept arguments, then the state. There are none before the first chunk.
  std::vector<Array> arrays;
  std::string_view text;
};

/// Synchronises. The state is one run, or has no arrays.
std::string write_stored(const SplitProgram& program, const AccumulatorState& state);
/// Throws `Error` unless the bytes are whole, and in a format that this release reads.
Stored read_stored(std::string_view bytes);
/// Appends the checksum.
void seal(std::string& bytes);

}  // namespace segfold::runtime
