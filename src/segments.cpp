// The `Segments` handle. make_segments.cpp makes checked ones.
#include <array>

#include "ir/fail.hpp"
#include "ir/primitives.hpp"
#include "src/lazy.hpp"
#include "src/segments_data.hpp"
#include "src/views.hpp"

namespace segfold::dynamic {

Segments::Segments(runtime::SegmentsData data)
    : data_(std::make_shared<runtime::SegmentsData>(std::move(data))) {}

Segments Segments::unchecked(const View& offsets, std::int64_t element_count,
                             std::shared_ptr<void> owner) {
  runtime::check_integers(offsets, "offsets");
  if (offsets.extents[0] == 0) return Segments(runtime::no_segments(offsets.device));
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

namespace segfold::runtime {

std::vector<const dynamic::View*> MakingCall::output_list() const {
  std::vector<const dynamic::View*> list;
  list.reserve(outputs.size());
  for (const dynamic::View& output : outputs) list.push_back(&output);
  return list;
}

SegmentsData no_segments(const dynamic::Device& device) {
  const std::int64_t zero = 0;
  return {device.upload(Type::i64, &zero, 1, std::array{std::int64_t{1}})};
}

void check_integers(const dynamic::View& view, std::string_view what) {
  if (view.rank != 1 || !is_integer(view.element.type)) {
    fail("segments: the {} must be integers of rank 1, not {} of rank {}", what,
         name_of(view.element.type), view.rank);
  }
  check_pointer(view, view.element.bytes, fmt::format("segments: the array of {}", what));
}

dynamic::View element_at(dynamic::View view, std::int64_t position) {
  view.data = static_cast<std::byte*>(view.data) + position * view.strides[0] * view.element.bytes;
  view.rank = 0;
  return view;
}

long double read_integer(const dynamic::View& view, std::int64_t position) {
  Literal literal{view.element.type};
  element_at(view, position).download(&literal.bits);
  return ir::value_of(literal);
}

std::int64_t first_segment_past(const dynamic::Segments& segments, std::int64_t length) {
  std::int64_t low = 0;
  for (std::int64_t high = segments.count() - 1; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (read_integer(segments.offsets(), middle + 1) > length) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace segfold::runtime
