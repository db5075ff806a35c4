// Random programs, with arguments of random strides and alignments to run them on.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "segfold/dynamic/program.hpp"

namespace segfold::test {

/// An argument, before it is on any device.
struct Input {
  enum class Kind : std::uint8_t { array, scalar, segments, unchecked_segments };

  Kind kind = Kind::array;
  /// Its `data` is null: the first element is at `start` in `bytes`.
  dynamic::View view;
  std::int64_t start = 0;
  std::vector<std::byte> bytes;
  /// A scalar's value, or the last offset of segments.
  Literal scalar;
};

struct RandomProgram {
  dynamic::Definition definition;
  std::vector<Input> inputs;
  /// Whether some index or key may be out of range, outside any select.
  bool has_bad_index = false;
  /// Every second program takes rows through dependent passes. This says which have a long map.
  std::vector<bool> long_passes;
};

/// Results are exact integers, whatever the bracketing, or floats that may differ by rounding. The
/// interpreter takes about `work` steps for each operation.
RandomProgram random_program(std::uint64_t seed, std::int64_t work);

class DeviceInputs {
 public:
  DeviceInputs(const dynamic::Device& device, const std::vector<Input>& inputs);
  dynamic::Arguments arguments() const { return arguments_; }

 private:
  std::deque<dynamic::Buffer> buffers_;
  std::deque<dynamic::Segments> segments_;
  std::vector<dynamic::Argument> arguments_;
};

}  // namespace segfold::test
