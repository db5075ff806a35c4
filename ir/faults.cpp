#include "ir/faults.hpp"

#include "ir/call.hpp"
#include "ir/fail.hpp"

namespace segfold {

void raise_faults(std::uint32_t index_fault, std::uint32_t key_fault) {
  if ((key_fault & uncovered_fault) != 0) {
    fail(
        "concat: the unchecked offsets do not rise from 0 to their element count, so that call's "
        "outputs are unspecified. The host takes that count for the length of the result. Use "
        "device.segments(offsets) for offsets that cover part of an array");
  }
  if ((key_fault & span_fault) != 0) {
    fail(
        "segments: the unchecked offsets span more than {} elements, which is the limit, so that "
        "call's outputs are unspecified. Use device.segments(offsets)",
        ir::most_unchecked_span);
  }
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
