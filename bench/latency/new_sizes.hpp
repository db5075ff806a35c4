// Small calls whose sizes keep changing.
#pragma once

#include <cstdint>

#include "segfold/device.hpp"

namespace segfold::bench {

enum class Rows : std::uint8_t { regular, ragged };
enum class Work : std::uint8_t { sum, softmax };

/// The seconds of one call, on average over the same calls.
struct SizeTimes {
  /// Where no recent call had its sizes, though some call had their class.
  double with_new_sizes;
  /// Where a few calls take turns.
  double in_turn;
  double repeated;
};

SizeTimes time_new_sizes(const Device& device, Rows rows, Work work);

}  // namespace segfold::bench
