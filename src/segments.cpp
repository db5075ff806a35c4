#include <array>
#include <limits>
#include <vector>

#include "ir/fail.hpp"
#include "ir/primitives.hpp"
#include "segfold/dynamic/program.hpp"
#include "src/lazy.hpp"
#include "src/segments_data.hpp"
#include "src/views.hpp"

namespace segfold::dynamic {
namespace {

constexpr std::int64_t largest_offset = std::numeric_limits<std::int64_t>::max();

void check_input(const View& view, std::string_view what) {
  if (view.rank != 1 || !is_integer(view.element.type)) {
    fail("segments: the {} must be integers of rank 1, not {} of rank {}", what,
         name_of(view.element.type), view.rank);
  }
  runtime::check_pointer(view, view.element.bytes, fmt::format("segments: the array of {}", what));
}

/// They must be valid.
runtime::SegmentsData upload_offsets(const Device& device,
                                     const std::vector<std::int64_t>& offsets) {
  const std::int64_t count = std::ssize(offsets);
  return {device.upload(Type::i64, offsets.data(), count, {&count, 1}), true, offsets.front(),
          offsets.back()};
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

}  // namespace

Segments::Segments(runtime::SegmentsData data)
    : data_(std::make_shared<runtime::SegmentsData>(std::move(data))) {}

Segments Segments::from_offsets(const View& offsets) {
  check_input(offsets, "offsets");
  if (offsets.extents[0] == 0) return Segments(upload_offsets(offsets.device, {0}));
  runtime::MadeSegments made = passes_for(offsets).from_offsets(offsets);
  if (made.first_bad == 0) {
    fail("segments: segment 0 begins at offset {}. Offsets must not be negative, or above {}",
         value_at(offsets, 0), largest_offset);
  }
  if (const auto bad = made.first_bad) {
    fail(
        "segments: segment {} begins at offset {} and ends at {}. Offsets must not decrease, or "
        "rise above {}",
        *bad - 1, value_at(offsets, *bad - 1), value_at(offsets, *bad), largest_offset);
  }
  return Segments(std::move(made.data));
}

Segments Segments::from_lengths(const View& lengths) {
  check_input(lengths, "lengths");
  // A view that repeats one length can be of any size, and must be refused before it is read.
  if (lengths.strides[0] == 0) lengths.device.empty(Type::i32, std::array{lengths.extents[0]});
  const std::int64_t longest = largest_offset / std::max<std::int64_t>(lengths.extents[0], 1);
  runtime::MadeSegments made = passes_for(lengths).from_lengths(lengths, longest);
  if (const auto bad = made.first_bad) {
    fail("segments: segment {} has length {}. Lengths must not be negative, or above {}", *bad,
         value_at(lengths, *bad), longest);
  }
  return Segments(std::move(made.data));
}

Segments Segments::from_sorted_keys(const View& keys, Buffer& distinct_keys) {
  check_input(keys, "keys");
  if (keys.strides[0] == 0 && keys.extents[0] > 1) {
    // A view that repeats one key can be of any size, too large to read.
    View one = keys;
    one.extents[0] = 1;
    from_sorted_keys(one, distinct_keys);
    return Segments(upload_offsets(keys.device, {0, keys.extents[0]}));
  }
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
  check_input(offsets, "offsets");
  if (offsets.extents[0] == 0) return Segments(upload_offsets(offsets.device, {0}));
  if (offsets.extents[0] > 1 && offsets.strides[0] != 1) {
    fail("segments: unchecked offsets are borrowed, so their stride must be 1, not {}",
         offsets.strides[0]);
  }
  if (element_count < 0) fail("segments: the element count {} is negative", element_count);
  return Segments({{offsets, std::move(owner)}, false, 0, element_count});
}

// Unchecked, since a call that has failed, or a graph that is replayed, may leave anything there.
Segments Segments::of_results(const LazyBuffer& offsets, const LazyBuffer& values) {
  Segments segments;
  segments.pending_ = std::make_shared<runtime::Lazy<Segments>>(
      [offsets, unowned = LazyBuffer{{values.room.view, nullptr}, values.pending}] {
        return unchecked(offsets.view(), unowned.view().extents[0], offsets.room.owner);
      });
  return segments;
}

const runtime::SegmentsData& Segments::data() const {
  if (pending_) return pending_->get().data();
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

Buffer Segments::wide_offsets() const {
  Buffer wide{offsets(), data().offsets.owner};
  if (wide.view.element.type == Type::i64) return wide;
  Builder builder;
  builder.result(builder.cast(builder.parameter(wide.view.element.type, 1), Type::i64));
  return Program(builder.finish())({wide})[0];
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
