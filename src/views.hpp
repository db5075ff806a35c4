// The bytes that views cover.
#pragma once

#include <cstdint>
#include <string_view>

#include "segfold/dynamic/memory.hpp"

namespace segfold::runtime {

/// From the view's pointer to its lowest byte, and to just past its highest. Empty views have none.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Throws if the extents are negative or the strides reach past any address.
Span span_of(const dynamic::View& view);
/// These throw, naming the view as `what`, unless it has a device, and a usable pointer too.
void check_device(const dynamic::View& view, std::string_view what);
void check_pointer(const dynamic::View& view, int alignment, std::string_view what);

/// Whether each index leads to the same bytes, counted from the pointer.
bool has_same_layout(const dynamic::View& a, const dynamic::View& b);

/// These answer true for strides too tangled to decide quickly.
bool overlap(const dynamic::View& a, const dynamic::View& b);
bool overlaps_itself(const dynamic::View& view);

}  // namespace segfold::runtime
