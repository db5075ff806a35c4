#include "ir/faults.hpp"
#include "ir/fail.hpp"

namespace segfold {

void raise_faults(std::uint32_t index_fault, std::uint32_t key_fault) {
  if (key_fault != 0) {
    fail(
        "reduce_by_index: a key is out of range, so that call's outputs are unspecified. "
        "Keys must be at least 0 and less than the number of bins");
  }
  if (index_fault != 0) {
    fail(
        "gather: an index is out of range (or a slice or length computed on the device is), so "
        "that call's outputs are unspecified. Guard the read with select");
  }
}

}  // namespace segfold
