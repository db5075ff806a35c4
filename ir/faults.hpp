#pragma once

#include <cstdint>

namespace segfold {

/// Throws the `Error` for an index or a key out of range, if either word is set.
void raise_faults(std::uint32_t index_fault, std::uint32_t key_fault);

}  // namespace segfold
