#include <limits>

#include "ir/fail.hpp"
#include "ir/primitives.hpp"
#include "src/segments_data.hpp"
#include "src/views.hpp"

namespace segfold::dynamic {
namespace {

void check_input(const View& view, std::string_view what, bool any_integer = false) {
  const Type type = view.element.type;
  if (view.rank != 1 ||
      !(any_integer ? is_integer(type) : type == Type::i32 || type == Type::i64)) {
    fail("segments: the {} must be {} of rank 1, not {} of rank {}", what,
         any_integer ? "integers" : "32- or 64-bit integers", name_of(type), view.rank);
  }
  runtime::check_pointer(view, view.element.bytes, fmt::format("segments: the array of {}", what));
}

/// Unsigned offsets and lengths are read as signed, where those past the limit are negative.
View as_signed(View view) {
  if (view.element.type == Type::u32) view.element = Type::i32;
  if (view.element.type == Type::u64) view.element = Type::i64;
  return view;
}

void check_offsets(const View& offsets) {
  check_input(offsets, "offsets");
  if (offsets.extents[0] == 0)
    fail("segments: there are no offsets. Give one more than there are segments");
}

const runtime::SegmentPasses& passes_for(const View& view) {
  return view.device.is_cpu() ? runtime::cpu_segment_passes() : runtime::cuda_segment_passes();
}

long double read(View view, std::int64_t position) {
  view.data = static_cast<std::byte*>(view.data) + position * view.strides[0] * view.element.bytes;
  view.rank = 0;
  Literal literal{view.element.type};
  view.download(&literal.bits);
  return ir::value_of(literal);
}

std::string value_at(const View& view, std::int64_t position) {
  return fmt::format("{:.0f}", read(view, position));
}

std::int64_t largest_signed(const View& view) {
  return view.element.bytes == 4 ? std::numeric_limits<std::int32_t>::max()
                                 : std::numeric_limits<std::int64_t>::max();
}

}  // namespace

Segments::Segments(runtime::SegmentsData data)
    : data_(std::make_shared<runtime::SegmentsData>(std::move(data))) {}

Segments Segments::from_offsets(const View& offsets) {
  check_offsets(as_signed(offsets));
  runtime::MadeSegments made = passes_for(offsets).from_offsets(as_signed(offsets));
  if (made.first_bad == 0) {
    fail("segments: segment 0 begins at offset {}. Offsets must not be negative, or above {}",
         value_at(offsets, 0), largest_signed(offsets));
  }
  if (const auto bad = made.first_bad) {
    fail(
        "segments: segment {} begins at offset {} and ends at {}. Offsets must not decrease, or "
        "rise above {}",
        *bad - 1, value_at(offsets, *bad - 1), value_at(offsets, *bad), largest_signed(offsets));
  }
  return Segments(std::move(made.data));
}

Segments Segments::from_lengths(const View& lengths) {
  check_input(as_signed(lengths), "lengths");
  const std::int64_t longest = std::min(
      largest_signed(lengths), std::numeric_limits<std::int64_t>::max() / (lengths.extents[0] + 1));
  runtime::MadeSegments made = passes_for(lengths).from_lengths(as_signed(lengths), longest);
  if (const auto bad = made.first_bad) {
    fail("segments: segment {} has length {}. Lengths must not be negative, or above {}", *bad,
         value_at(lengths, *bad), longest);
  }
  return Segments(std::move(made.data));
}

Segments Segments::from_sorted_keys(const View& keys, Buffer& distinct_keys) {
  check_input(keys, "keys", true);
  runtime::MadeSegments made = passes_for(keys).from_sorted_keys(keys);
  if (const auto bad = made.first_bad) {
    fail(
        "segments: the keys are not sorted: key {} is {}, after {}. Sort them, or use "
        "reduce_by_index",
        *bad, value_at(keys, *bad), value_at(keys, *bad - 1));
  }
  distinct_keys = std::move(made.distinct_keys);
  return Segments(std::move(made.data));
}

Segments Segments::unchecked(const View& offsets, std::int64_t element_count,
                             std::shared_ptr<void> owner) {
  check_offsets(as_signed(offsets));
  if (offsets.extents[0] > 1 && offsets.strides[0] != 1) {
    fail("segments: unchecked offsets are borrowed, so their stride must be 1, not {}",
         offsets.strides[0]);
  }
  if (element_count < 0) fail("segments: the element count {} is negative", element_count);
  return Segments({{as_signed(offsets), std::move(owner)}, false, 0, element_count});
}

const runtime::SegmentsData& Segments::data() const {
  if (!data_) fail("these Segments are empty: they were never given a value, or were moved from");
  return *data_;
}

std::int64_t Segments::count() const { return data().offsets.view.extents[0] - 1; }

std::int64_t Segments::element_count() const { return data().last - data().first; }

View Segments::offsets() const {
  View view = data().offsets.view;
  view.writable = false;
  return view;
}

}  // namespace segfold::dynamic

std::int64_t segfold::runtime::first_segment_past(const dynamic::Segments& segments,
                                                  std::int64_t length) {
  std::int64_t low = 0;
  for (std::int64_t high = segments.count() - 1; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (dynamic::read(segments.offsets(), middle + 1) > length) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}
