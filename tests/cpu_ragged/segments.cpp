#include "tests/cpu_ragged/fixtures.hpp"

namespace segfold::test {
namespace {

/// Each pass works on blocks of this many.
constexpr int block = 1 << 16;

Numbers numbers_in(const Segments& segments) { return numbers_of(segments.handle().offsets()); }

Numbers as_numbers(const std::vector<int>& values) { return {values.begin(), values.end()}; }

TEST_CASE("offsets, lengths and sorted keys give the same segments") {
  const Device device = Device::cpu();
  const int count = GENERATE(0, 1, block, 2 * block + 1);
  const auto lengths = whole_numbers<int>(count, 1, 3);
  const auto offsets = offsets_of(lengths);
  std::vector<int> distinct;
  std::vector<int> keys;
  for (const int length : lengths) {
    distinct.push_back(static_cast<int>(keys.size()) - 7);
    keys.insert(keys.end(), length, distinct.back());
  }

  CHECK((numbers_in(device.segments(Fenced(offsets).on(device))) == as_numbers(offsets)));
  CHECK((numbers_in(device.segments_from_lengths(Fenced(lengths).on(device))) ==
         as_numbers(offsets)));
  const auto [runs, found] = device.segments_from_sorted_keys(Fenced(keys).on(device));
  CHECK((numbers_in(runs) == as_numbers(offsets)));
  CHECK((found.to_vector() == distinct));
}

TEST_CASE("segments come from strided views, and may total over 32 bits") {
  const Device device = Device::cpu();
  const std::vector<int> lengths = {2'000'000'000, -1, 5, -1, 2'000'000'001};
  const auto reversed = device.view(&lengths.back(), 3).with_strides(-2);
  CHECK(numbers_in(device.segments_from_lengths(reversed)) ==
        Numbers{0, 2'000'000'001, 2'000'000'006, 4'000'000'006});
}

TEST_CASE("the first bad position is named, on either side of a block's edge") {
  const Device device = Device::cpu();
  const int position = GENERATE(2, block - 1, block, block + 1);
  std::vector<int> values(3 * block, 5);
  values[position] = values[2 * block + 9] = -1;
  const auto bad = device.upload(values);
  CHECK_THROWS_WITH(device.segments(bad), mentions("segment " + std::to_string(position - 1)));
  CHECK_THROWS_WITH(device.segments_from_lengths(bad), mentions(std::to_string(position)));
  CHECK_THROWS_WITH(device.segments_from_sorted_keys(bad), mentions(std::to_string(position)));
}

}  // namespace
}  // namespace segfold::test
