#pragma once

#include <cstdint>

namespace segfold {

/// Besides 1 for a key, the second word has these bits for unchecked offsets: a `concat` needs them
/// to cover all elements, or they span more than `most_unchecked_span`.
inline constexpr std::uint32_t uncovered_fault = 1 << 8;
inline constexpr std::uint32_t span_fault = 1 << 9;

/// Throws the `Error` for what a kernel has found, if either word is set.
void raise_faults(std::uint32_t index_fault, std::uint32_t key_fault);

}  // namespace segfold
