#include "codegen/layout.hpp"

#include <algorithm>
#include <numeric>

#include "ir/sizes.hpp"

namespace segfold::codegen {
namespace {

Step step_of(Size stride, int bytes) {
  return stride == 0 ? Step::none : stride == bytes ? Step::unit : Step::other;
}

}  // namespace

Step Stream::element_step() const { return step_of(element_strides.back(), bytes); }

Step Stream::segment_step() const { return step_of(segment_strides.back(), bytes); }

Size Layout::segment_count() const { return ir::checked_product(segment_extents); }

Size Layout::segment_length() const { return ir::checked_product(element_extents); }

bool Stream::is_scalar() const {
  return fields.size() == 1 && fields[0].offset == 0 &&
         (role == Role::counter || size_of(fields[0].type) == bytes);
}

bool Layout::is_packed(const Stream& stream) const {
  return element_extents.size() == 1 && stream.element_step() == Step::unit &&
         (segment_count() == 1 || stream.segment_strides.back() == run_length() * stream.bytes);
}

const Stream* Layout::largest_stream() const {
  const Stream* largest = nullptr;
  Real most = 0;
  for (const Stream& stream : streams) {
    if (!stream.per_element || stream.role == Stream::Role::counter) continue;
    Real covered = stream.bytes;
    for (std::size_t axis = 0; axis < segment_extents.size(); ++axis) {
      if (stream.segment_strides[axis] != 0) covered *= Real(segment_extents[axis]);
    }
    for (std::size_t axis = 0; axis < element_extents.size(); ++axis) {
      if (stream.element_strides[axis] != 0) covered *= Real(element_extents[axis]);
    }
    if (largest == nullptr || covered > most) {
      largest = &stream;
      most = covered;
    }
  }
  return largest;
}

int Layout::element_bytes() const {
  int bytes = 0;
  for (const Stream& stream : streams) {
    if (stream.per_element && stream.role != Stream::Role::counter) bytes += stream.bytes;
  }
  return bytes;
}

int start_alignment(const Stream& stream, Along skip) {
  Size bits = stream.misalignment;
  for (const Along kind : {Along::segments, Along::elements}) {
    const auto& strides = kind == Along::segments ? stream.segment_strides : stream.element_strides;
    bits = std::accumulate(strides.begin(), strides.end() - (kind == skip ? 1 : 0), bits,
                           std::bit_or());
  }
  return ir::common_power_of_two(bits, 16);
}

}  // namespace segfold::codegen
