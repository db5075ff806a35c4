#include "codegen/layout.hpp"

#include <algorithm>

#include "ir/sizes.hpp"

namespace segfold::codegen {
namespace {

Step step_of(Size stride, int bytes) {
  return stride == 0 ? Step::none : stride == bytes ? Step::unit : Step::other;
}

}  // namespace

Step Access::element_step() const { return step_of(element_strides.back(), bytes); }

Step Access::segment_step() const { return step_of(segment_strides.back(), bytes); }

Size Layout::segment_count() const { return ir::checked_product(segment_extents); }

Size Layout::segment_length() const { return ir::checked_product(element_extents); }

bool Access::is_scalar() const {
  return fields.size() == 1 && fields[0].offset == 0 &&
         (role == Role::induction || size_of(fields[0].type) == bytes);
}

bool Layout::is_packed(const Access& access) const {
  return element_extents.size() == 1 && access.element_step() == Step::unit &&
         (segment_count() == 1 || access.segment_strides.back() == run_length() * access.bytes);
}

const Access* Layout::largest_access() const {
  const Access* largest = nullptr;
  Real most = 0;
  for (const Access& access : accesses) {
    if (!access.per_element || access.role == Access::Role::induction) continue;
    Real covered = access.bytes;
    for (std::size_t axis = 0; axis < segment_extents.size(); ++axis) {
      if (access.segment_strides[axis] != 0) covered *= Real(segment_extents[axis]);
    }
    for (std::size_t axis = 0; axis < element_extents.size(); ++axis) {
      if (access.element_strides[axis] != 0) covered *= Real(element_extents[axis]);
    }
    if (largest == nullptr || covered > most) {
      largest = &access;
      most = covered;
    }
  }
  return largest;
}

int Layout::element_bytes() const {
  int bytes = 0;
  for (const Access& access : accesses) {
    if (access.per_element && access.role != Access::Role::induction) bytes += access.bytes;
  }
  return bytes;
}

}  // namespace segfold::codegen
