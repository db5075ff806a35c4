// Makes checked `Segments`. Offsets take one call and one wait. Lengths and keys take a second of
// each, since the first tells how much to allocate.
#include <array>
#include <tuple>

#include "ir/fail.hpp"
#include "ir/library/segments.hpp"
#include "src/call.hpp"

namespace segfold::dynamic {
namespace {

using ir::largest_offset;
using ir::SegmentsPass;

runtime::ProgramState& program_for(SegmentsPass pass, Type input, Type offset) {
  static auto& programs =
      *new runtime::OnceMap<std::tuple<SegmentsPass, Type, Type>, runtime::ProgramState*>;
  return *programs.get({pass, input, offset}, [&] {
    return new runtime::ProgramState(ir::segments_program(pass, input, offset), {});
  });
}

/// The offsets of a `Maker` are ready for every stream when it has waited for the last time.
class Maker {
 public:
  explicit Maker(const View& input) : input_(input) {}

  Buffer allocate(Type type, std::int64_t count) const {
    return input_.device.empty(type, std::array{count});
  }

  /// Returns the place of all offsets but the last.
  View allocate_offsets(Type type, std::int64_t segments) {
    data.offsets = allocate(type, segments + 1);
    View begins = data.offsets.view;
    begins.extents[0] = segments;
    return begins;
  }

  template <std::size_t Count>
  std::array<std::int64_t, Count> survey(SegmentsPass pass, std::vector<View> outputs = {}) {
    const Buffer found = allocate(Type::i64, Count);
    outputs.insert(outputs.begin(), found.view);
    run(pass, Type::i64, std::move(outputs));
    std::array<std::int64_t, Count> values{};
    found.view.download(values.data());
    return values;
  }

  /// Offsets take 32 bits if that is enough: short segments spend much of their time reading them.
  void place(SegmentsPass pass, std::int64_t segments, std::int64_t last,
             std::vector<View> outputs = {}) {
    const Literal end = last <= INT32_MAX ? Literal::of(std::int32_t(last)) : Literal::of(last);
    outputs.insert(outputs.begin(), allocate_offsets(end.type, segments));
    run(pass, end.type, std::move(outputs));
    input_.device.backend->upload(runtime::element_at(data.offsets.view, segments).data, &end.bits,
                                  size_of(end.type), input_.device.stream);
    data.last = data.longest = last;
  }

  runtime::SegmentsData data;

 private:
  void run(SegmentsPass pass, Type offset, std::vector<View> outputs) {
    runtime::ProgramState& program = program_for(pass, input_.element.type, offset);
    const runtime::MakingCall& call =
        data.made_by.emplace_back(runtime::MakingCall{&program, input_, std::move(outputs)});
    runtime::call_into(program, input_.device, call.output_list(), std::array{Argument(input_)});
  }

  const View& input_;
};

std::string value_at(const View& view, std::int64_t position) {
  return fmt::format("{:.0f}", runtime::read_integer(view, position));
}

}  // namespace

Segments Segments::from_offsets(const View& offsets) {
  runtime::check_integers(offsets, "offsets");
  const std::int64_t segments = offsets.extents[0] - 1;
  if (segments < 0) return Segments(runtime::no_segments(offsets.device));
  Maker maker(offsets);
  const View begins = maker.allocate_offsets(offsets.element.type, segments);
  const auto [bad, first, last, longest] =
      maker.survey<4>(SegmentsPass::copy_offsets, {begins, runtime::element_at(begins, segments)});
  if (bad == 0) {
    fail("segments: segment 0 begins at offset {}. Offsets must not be negative, or above {}",
         value_at(offsets, 0), largest_offset);
  }
  if (bad != largest_offset) {
    fail(
        "segments: segment {} begins at offset {} and ends at {}. Offsets must not decrease, or "
        "rise above {}",
        bad - 1, value_at(offsets, bad - 1), value_at(offsets, bad), largest_offset);
  }
  maker.data.first = first;
  maker.data.last = last;
  maker.data.longest = longest;
  return Segments(std::move(maker.data));
}

Segments Segments::from_lengths(const View& lengths) {
  runtime::check_integers(lengths, "lengths");
  const std::int64_t segments = lengths.extents[0];
  if (segments == 0) return Segments(runtime::no_segments(lengths.device));
  Maker maker(lengths);
  // A view that repeats one length can be of any size, and must be refused before it is read.
  if (lengths.strides[0] == 0) maker.allocate(Type::i32, segments);
  const auto [bad, total, longest] = maker.survey<3>(SegmentsPass::survey_lengths);
  if (bad != largest_offset) {
    fail("segments: segment {} has length {}. Lengths must not be negative, or above {}", bad,
         value_at(lengths, bad), largest_offset / segments);
  }
  maker.place(SegmentsPass::place_lengths, segments, total);
  maker.data.longest = longest;
  return Segments(std::move(maker.data));
}

Segments Segments::from_sorted_keys(const View& keys, Buffer& distinct_keys) {
  runtime::check_integers(keys, "keys");
  // A view that repeats one key can be of any size, too large to read.
  View read = keys;
  if (keys.strides[0] == 0) read.extents[0] = std::min<std::int64_t>(keys.extents[0], 1);
  Maker maker(read);
  if (keys.extents[0] == 0) {
    distinct_keys = maker.allocate(keys.element.type, 0);
    return Segments(runtime::no_segments(keys.device));
  }
  const auto [bad, runs] = maker.survey<2>(SegmentsPass::survey_keys);
  if (bad != largest_offset) {
    fail(
        "segments: the keys are not sorted: key {} is {}, after {}. Sort them, or use "
        "reduce_by_index",
        bad, value_at(keys, bad), value_at(keys, bad - 1));
  }
  Buffer distinct = maker.allocate(keys.element.type, runs);
  maker.place(SegmentsPass::place_runs, runs, keys.extents[0], {distinct.view});
  distinct_keys = std::move(distinct);
  return Segments(std::move(maker.data));
}

}  // namespace segfold::dynamic
