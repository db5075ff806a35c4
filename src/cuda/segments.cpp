// Makes `Segments` on a GPU. Offsets take one pass and one wait. Lengths and keys take a second of
// each, since the first tells how much to allocate.
#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "codegen/cuda/planner.hpp"
#include "codegen/cuda/segments/make_segments.hpp"
#include "ir/float_mode.hpp"
#include "src/backend.hpp"
#include "src/segments_data.hpp"

namespace segfold::runtime {
namespace {

using dynamic::Buffer;
using dynamic::View;

/// As many as fit at once. The host reads the findings of each, so more would only cost time.
constexpr int blocks_per_multiprocessor = 8;

std::int64_t address_of(const void* data) { return reinterpret_cast<std::intptr_t>(data); }

class Passes {
 public:
  Passes(sf::MadeFrom from, const View& input) : from_(from), input_(input) {
    using codegen::ceil_divide;
    constexpr std::int64_t step = std::int64_t{sf::make_segments_threads} * sf::make_segments_batch;
    const std::int64_t size = input.extents[0];
    const std::int64_t steps = std::max<std::int64_t>(1, ceil_divide(size, step));
    const std::int64_t most_blocks =
        std::int64_t{std::get<codegen::Gpu>(backend().target()).multiprocessors} *
        blocks_per_multiprocessor;
    const std::int64_t steps_per_block = ceil_divide(steps, most_blocks);
    findings_.resize(ceil_divide(steps, steps_per_block));
    findings_memory_ = backend().allocate(findings_bytes(), input.device.stream);
    arguments_ = {.input = address_of(input.data),
                  .stride = size > 1 ? input.strides[0] * input.element.bytes : 0,
                  .size = size,
                  .share = steps_per_block * step,
                  .findings = address_of(findings_memory_.get())};
  }

  MadeSegments from_offsets() {
    allocate_offsets(input_.element.type, arguments_.size);
    survey();
    made_.data.first = findings_.front().first_value;
    made_.data.last = findings_.back().last_value;
    return made_;
  }

  MadeSegments from_lengths(std::int64_t longest) {
    arguments_.longest = longest;
    const std::int64_t total = survey();
    if (!made_.first_bad) fill(arguments_.size, total);
    return made_;
  }

  MadeSegments from_sorted_keys() {
    const std::int64_t runs = survey();
    if (made_.first_bad) return made_;
    made_.distinct_keys = input_.device.empty(input_.element, std::array{runs});
    arguments_.distinct_keys = address_of(made_.distinct_keys.view.data);
    fill(runs, arguments_.size);
    return made_;
  }

 private:
  Backend& backend() const { return *input_.device.backend; }
  std::size_t findings_bytes() const { return findings_.size() * sizeof(sf::Findings); }

  void allocate_offsets(Type type, std::int64_t count) {
    made_.data.offsets = input_.device.empty(type, std::array{count});
    arguments_.offsets = address_of(made_.data.offsets.view.data);
  }

  void launch() const {
    const ir::DefaultFloatMode mode;
    codegen::Executable executable;
    executable.launches = {
        codegen::cuda::make_segments_launch(from_, input_.element.type, arguments_)};
    std::array<std::uint64_t, codegen::slot::argument(0)> slots{};
    backend().load(executable)->run_as_planned(input_.device.stream, slots);
  }

  /// Returns the sum over all blocks.
  std::int64_t survey() {
    launch();
    backend().download(findings_.data(), findings_memory_.get(), findings_bytes(),
                       input_.device.stream);
    std::uint64_t sum = 0;
    for (const sf::Findings& block : findings_) {
      sum += block.sum;
      if (!made_.first_bad && block.first_bad < arguments_.size) made_.first_bad = block.first_bad;
    }
    return static_cast<std::int64_t>(sum);
  }

  /// Offsets take 32 bits if that is enough: short segments spend much of their time reading them.
  void fill(std::int64_t segments, std::int64_t last) {
    const Type type = last <= std::numeric_limits<std::int32_t>::max() ? Type::i32 : Type::i64;
    allocate_offsets(type, segments + 1);
    arguments_.offset_bytes = size_of(type);
    made_.data.last = last;
    launch();
    backend().synchronize(input_.device.stream);
  }

  sf::MadeFrom from_;
  const View& input_;
  sf::MakeSegmentsArguments arguments_;
  std::vector<sf::Findings> findings_;
  std::shared_ptr<void> findings_memory_;
  MadeSegments made_;
};

}  // namespace

const SegmentPasses& cuda_segment_passes() {
  static constexpr SegmentPasses passes{
      [](const View& offsets) { return Passes(sf::MadeFrom::offsets, offsets).from_offsets(); },
      [](const View& lengths, std::int64_t longest) {
        return Passes(sf::MadeFrom::lengths, lengths).from_lengths(longest);
      },
      [](const View& keys) { return Passes(sf::MadeFrom::sorted_keys, keys).from_sorted_keys(); }};
  return passes;
}

}  // namespace segfold::runtime
