#include "codegen/cuda/vectors.hpp"

#include <numeric>

namespace segfold::codegen::cuda {
namespace {

bool is_adjacent(const Access& access, Along axis) {
  return (axis == Along::elements ? access.element_step() : access.segment_step()) == Step::unit;
}

}  // namespace

int widest_vector(const Layout& layout, const Budget& budget, Along axis) {
  int vector = layout.element_bytes() == 0 && axis == Along::elements ? vector_bytes / 4 : 1;
  for (const Access& access : layout.accesses) {
    if (moves_elements(access) && is_adjacent(access, axis))
      vector = std::max(vector, vector_bytes / std::gcd(access.bytes, vector_bytes));
  }
  for (const Access& access : layout.accesses) {
    if (budget.scan_bytes > 0 && moves_elements(access) && is_adjacent(access, axis))
      vector = std::min(vector, budget.scanned_vector_bytes /
                                    std::gcd(access.bytes, budget.scanned_vector_bytes));
  }
  while (vector > 1 && (vector * budget.input_bytes > tuning::max_vector_bytes ||
                        vector > budget.unrolled_elements)) {
    vector /= 2;
  }
  return vector;
}

int vector_alignment(const Layout& layout, const Access& access, Along axis, int vector,
                     int first) {
  std::vector<Size> segments = access.segment_strides;
  std::vector<Size> elements = access.element_strides;
  Size bits = access.misalignment + first * elements.back();
  if (is_adjacent(access, axis)) (axis == Along::elements ? elements : segments).back() *= vector;
  // The column axis of scalar values is never stepped along.
  if (segments.size() > 1 && layout.segment_extents.back() == 1) segments.pop_back();
  for (const Size stride : segments) bits |= stride;
  for (const Size stride : elements) bits |= stride;
  return ir::common_power_of_two(bits, vector_bytes);
}

int aligned_position(const Layout& layout, int vector) {
  const Access* largest = layout.largest_access();
  for (int position = 0; largest != nullptr && position < vector; ++position) {
    if ((largest->misalignment + position * largest->element_strides.back()) % vector_bytes == 0)
      return position;
  }
  return 0;
}

}  // namespace segfold::codegen::cuda
