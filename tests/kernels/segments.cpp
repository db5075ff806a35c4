// Making `Segments`.
#include <numeric>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

/// How many entries a task or a block takes.
int block_of(const Device& device) { return by_device(device, 1 << 16, 1024); }

Numbers offsets_in(const Segments& segments) { return numbers_of(segments.handle().offsets()); }

TEST_CASE("offsets, lengths and sorted keys give the same segments") {
  ON_EACH(devices());
  const int block = block_of(device);
  for (const int count : {0, 1, 2, block - 1, block, block + 1, 2 * block + 1, 40'000}) {
    CAPTURE(count);
    const auto lengths = whole_numbers<int>(count, 1, 3);
    const auto offsets = offsets_of(lengths);
    std::vector<int> distinct;
    std::vector<int> keys;
    for (const int length : lengths) {
      distinct.push_back(3 * static_cast<int>(distinct.size()) - 50);
      keys.insert(keys.end(), length, distinct.back());
    }

    const Numbers expected(offsets.begin(), offsets.end());
    CHECK((offsets_in(device.segments(Guarded(device, offsets).view())) == expected));
    CHECK((offsets_in(device.segments_from_lengths(Guarded(device, lengths).view())) == expected));
    const auto [runs, found] = device.segments_from_sorted_keys(Guarded(device, keys).view());
    CHECK((offsets_in(runs) == expected));
    CHECK((found.to_vector() == distinct));
  }
}

TEST_CASE("segments come from strided views, and may total over 32 bits") {
  ON_EACH(devices());
  const auto lengths = device.upload({2'000'000'000, -1, 0, -1, 5, -1, 2'000'000'001});
  const auto reversed = device.view(lengths.data() + 6, 4).with_strides(-2);
  CHECK(offsets_in(device.segments_from_lengths(reversed)) ==
        Numbers{0, 2'000'000'001, 2'000'000'006, 2'000'000'006, 4'000'000'006});
}

TEST_CASE("the first bad entry is named, on either side of a block's edge") {
  ON_EACH(devices());
  const int block = block_of(device);
  std::vector<int> rising(by_device(device, 4 * block, 40'000));
  std::iota(rising.begin(), rising.end(), 1'000'000);
  for (const int position : {2, block - 1, block, block + 1, 3 * block, 38 * 1024 - 1}) {
    std::vector<int> values = rising;
    values[position] = values.back() = -7;
    const auto bad = device.upload(values);
    CHECK_THROWS_WITH(device.segments(bad), mentions("segment " + std::to_string(position - 1)));
    CHECK_THROWS_WITH(device.segments_from_lengths(bad), mentions(std::to_string(position)));
    CHECK_THROWS_WITH(device.segments_from_sorted_keys(bad), mentions(std::to_string(position)));
  }
  CHECK_THROWS_WITH(device.segments(device.upload({-1, 4})), mentions("-1"));
}

}  // namespace
}  // namespace segfold::test
