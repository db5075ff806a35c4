// Random programs, over random chunks and trees of merges, against one call of the interpreter.
#include <algorithm>
#include <cstring>
#include <optional>

#include "ir/split/split.hpp"
#include "segfold/dynamic/accumulator.hpp"
#include "tests/property/random_totals.hpp"
#include "tests/property/run_schedule.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using dynamic::Buffer;
using Buffers = std::vector<Buffer>;

constexpr Tolerance rounding{1e-4, 1e-4};

/// An accumulator whose programs are lowered but not compiled, so that hundreds can be tried.
class Lowered {
 public:
  /// `whole` gives the arguments that are not chunked.
  Lowered(const ir::Split& split, dynamic::Arguments whole) : split_(&split) {
    for (const ir::Setting setting : split.settings) {
      const dynamic::Argument& given = whole[setting.parameter];
      remembered_.push_back(setting.axis == ir::Setting::scalar ? given
                            : given.segments != nullptr
                                ? Literal::of(given.segments->count())
                                : Literal::of(given.view->extents[setting.axis]));
    }
    for (const auto [index, field] : split.kept) {
      remembered_.push_back(whole[index]);
      if (whole[index].view == nullptr) continue;
      const auto [type, offset] = split.whole.parameters[index].fields[field];
      dynamic::View& view =
          *fields_.emplace_back(std::make_shared<dynamic::View>(*whole[index].view));
      for (std::int64_t& stride : view.strides) stride *= view.element.bytes / size_of(type);
      view.element = type;
      view.data = static_cast<std::byte*>(view.data) + offset;
      remembered_.back() = view;
    }
    state_ = none_ =
        run(split.start, remembered_,
            {dynamic::Device::cpu().empty(Type::boolean, std::array{std::int64_t{0}})});
  }

  void add(dynamic::Arguments chunk) {
    state_ = split_->grows ? run(split_->merge, remembered_, state_, run(split_->add, chunk, none_))
                           : run(split_->add, chunk, state_);
  }
  void merge(const Lowered& later) {
    state_ = run(split_->merge, remembered_, state_, later.state_);
  }
  Buffers result() const { return run(split_->finish, remembered_, state_); }

 private:
  static Buffers run(const ir::Program& program, dynamic::Arguments first, const Buffers& second,
                     const Buffers& third = {}) {
    std::vector<dynamic::Argument> all(first.begin(), first.end());
    for (const Buffers* more : {&second, &third}) all.insert(all.end(), more->begin(), more->end());
    return run_schedule(program, all, [](const auto&...) { return true; });
  }

  const ir::Split* split_;
  std::vector<std::shared_ptr<dynamic::View>> fields_;
  std::vector<dynamic::Argument> remembered_;
  Buffers none_;
  Buffers state_;
};

std::int64_t offset_at(const Input& segments, std::int64_t row) {
  std::int64_t offset = 0;
  std::memcpy(&offset, &segments.bytes[row * segments.view.element.bytes],
              segments.view.element.bytes);
  return offset;
}

void keep_rows(Input& array, std::int64_t begin, std::int64_t end) {
  if (end > begin) array.start += begin * array.view.strides[0] * array.view.element.bytes;
  array.view.extents[0] = end - begin;
}

/// The inputs for the rows from `begin` to `end`.
std::vector<Input> chunk_of(const RandomTotals& drawn, std::int64_t begin, std::int64_t end) {
  std::vector<Input> inputs = drawn.program.inputs;
  for (std::size_t at = 0; at < drawn.chunked.size(); ++at) {
    Input& input = inputs[drawn.chunked[at]];
    if (input.kind == Input::Kind::array) {
      keep_rows(input, begin, end);
      continue;
    }
    const Input whole = input;
    const std::int64_t first = offset_at(whole, begin);
    keep_rows(inputs[drawn.chunked[++at]], first, offset_at(whole, end));
    for (std::int64_t row = begin; row <= end; ++row) {
      const std::int64_t offset = offset_at(whole, row) - first;
      std::memcpy(&input.bytes[(row - begin) * input.view.element.bytes], &offset,
                  input.view.element.bytes);
      input.scalar = Literal::of(offset);
    }
    input.view.extents[0] = end - begin + 1;
  }
  return inputs;
}

/// Appends the rows from `begin` to `end` to `total`, in up to 2^depth chunks.
template <class Total>
void accumulate(Total& total, const Total& empty, const RandomTotals& drawn,
                const dynamic::Device& device, RandomSource& draw, std::int64_t begin,
                std::int64_t end, int depth) {
  if (depth == 0) return total.add(DeviceInputs(device, chunk_of(drawn, begin, end)).arguments());
  const std::int64_t cut = begin + draw.below(end - begin + 1);
  accumulate(total, empty, drawn, device, draw, begin, cut, depth - 1);
  if (draw.one_in(2)) return accumulate(total, empty, drawn, device, draw, cut, end, depth - 1);
  Total later = empty;
  accumulate(later, empty, drawn, device, draw, cut, end, depth - 1);
  total.merge(later);
}

void check_lowered(const RandomTotals& drawn, const ir::Split& split, std::uint64_t seed) {
  const DeviceInputs whole(dynamic::Device::cpu(), drawn.program.inputs);
  const Lowered empty(split, whole.arguments());
  Lowered total = empty;
  RandomSource draw(seed);
  accumulate(total, empty, drawn, dynamic::Device::cpu(), draw, 0, drawn.rows, 2);
  const Reference reference(dynamic::Program(drawn.program.definition), whole.arguments());
  CHECK(reference.difference(total.result(), rounding) == "");
}

TEST_CASE("split programs keep the meaning of random totals", "[accumulators]") {
  for (std::uint64_t seed = 0; seed < (runs_long() ? 5000 : 60); ++seed) {
    CAPTURE(seed);
    const RandomTotals drawn = random_totals(seed);
    check_lowered(
        drawn, ir::split(dynamic::Access::program(drawn.program.definition), drawn.chunked), seed);
  }
}

TEST_CASE("any random program is refused or split rightly", "[accumulators]") {
  int splits = 0;
  for (std::uint64_t seed = 0; seed < (runs_long() ? 20'000 : 1000); ++seed) {
    RandomTotals drawn{random_program(seed, 100)};
    const std::vector<Input>& inputs = drawn.program.inputs;
    if (drawn.program.has_bad_index || inputs[0].kind != Input::Kind::array ||
        inputs[0].view.rank == 0)
      continue;
    CAPTURE(seed);
    drawn.rows = inputs[0].view.extents[0];
    for (int at = 0; at < std::ssize(inputs); ++at) {
      if (inputs[at].kind == Input::Kind::array && inputs[at].view.rank > 0 &&
          inputs[at].view.extents[0] == drawn.rows)
        drawn.chunked.push_back(at);
    }
    std::optional<ir::Split> split;
    try {
      split = ir::split(dynamic::Access::program(drawn.program.definition), drawn.chunked);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), mentions("cannot be split, since"));
      continue;
    }
    ++splits;
    check_lowered(drawn, *split, seed);
  }
  CHECK(splits >= 10);
}

TEST_CASE("accumulators on devices agree with the reference on random totals", "[accumulators]") {
  ON_EACH(devices());
  for (std::uint64_t seed = 0; seed < (runs_long() ? 60 : 1); ++seed) {
    CAPTURE(seed);
    const RandomTotals drawn = random_totals(seed);
    const dynamic::Program program(drawn.program.definition);
    const dynamic::Accumulator empty(program, drawn.chunked);
    dynamic::Accumulator total = empty;
    RandomSource draw(seed);
    accumulate(total, empty, drawn, device.handle(), draw, 0, drawn.rows, runs_long() ? 2 : 1);
    Buffers results;
    for (const auto& result : dynamic::Accumulator::resume(total.save(), device.handle()).result())
      results.push_back({result.view(), result.room.owner});
    const DeviceInputs whole(dynamic::Device::cpu(), drawn.program.inputs);
    CHECK(Reference(program, whole.arguments()).difference(results, rounding) == "");
  }
}

}  // namespace
}  // namespace segfold::test
