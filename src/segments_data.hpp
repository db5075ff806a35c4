#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "segfold/dynamic/program.hpp"

namespace segfold::runtime {

/// A call that has made offsets. Its memory may be gone: `compile_for` needs only the layouts.
struct MakingCall {
  const ProgramState* program;
  dynamic::View input;
  std::vector<dynamic::View> outputs;

  std::vector<const dynamic::View*> output_list() const;
};

struct SegmentsData {
  /// Contiguous integers, one more than there are segments. Unchecked ones may have no owner.
  dynamic::Buffer offsets;
  bool checked = true;
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// No segment has more elements.
  std::int64_t longest = last;
  std::vector<MakingCall> made_by = {};
};

SegmentsData no_segments(const dynamic::Device& device);

/// Throws, naming them as `what`, unless these are integers of rank 1 that can be read.
void check_integers(const dynamic::View& view, std::string_view what);
/// Of a view of rank 1, as one of rank 0.
dynamic::View element_at(dynamic::View view, std::int64_t position);
/// Synchronises. For error messages.
long double read_integer(const dynamic::View& view, std::int64_t position);
/// The first segment that ends past `length`, for an error message. Some segment must.
std::int64_t first_segment_past(const dynamic::Segments& segments, std::int64_t length);

}  // namespace segfold::runtime
