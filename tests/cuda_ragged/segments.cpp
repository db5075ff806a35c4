// Making `Segments` on a GPU.
#include "src/simulator/simulator.hpp"
#include "tests/cuda_ragged/common.hpp"

namespace segfold::test {
namespace {

Numbers offsets_of(const Segments& segments) { return numbers_of(segments.handle().offsets()); }

template <class T>
Numbers as_numbers(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

TEST_CASE("Offsets, lengths and sorted keys give the same segments") {
  const Device device = gpu();
  for (const int count : {1, 2, 1023, 1024, 1025, 40000}) {
    CAPTURE(count);
    const Distribution runs{"", whole_numbers<int>(count, 1, 2)};
    std::vector<int> keys;
    std::vector<int> distinct;
    for (const int length : runs.lengths) {
      distinct.push_back(3 * static_cast<int>(distinct.size()) - 50);
      keys.insert(keys.end(), length, distinct.back());
    }
    const Numbers expected = as_numbers(runs.offsets());
    CHECK(offsets_of(device.segments(device.upload(runs.offsets()))) == expected);
    CHECK(offsets_of(device.segments_from_lengths(device.upload(runs.lengths))) == expected);
    const auto groups = device.segments_from_sorted_keys(device.upload(keys));
    CHECK(offsets_of(groups.segments) == expected);
    CHECK(groups.keys.to_vector() == distinct);
  }
}

TEST_CASE("No lengths and no keys give no segments") {
  const Device device = gpu();
  CHECK(offsets_of(device.segments_from_lengths(device.empty<int>(0))) == Numbers{0});
  CHECK(offsets_of(device.segments_from_sorted_keys(device.empty<int>(0)).segments) == Numbers{0});
}

TEST_CASE("Lengths that add up to more than 32 bits get 64-bit offsets") {
  constexpr int big = 2000000000;
  const Segments segments = gpu().segments_from_lengths(gpu().upload({big, 0, big, 5}));
  CHECK(offsets_of(segments) == Numbers{0, 2e9, 2e9, 4e9, 4e9 + 5});
}

TEST_CASE("The first bad entry is named, whichever block finds it") {
  const Device device = gpu();
  std::vector<int> rising(40000);
  std::iota(rising.begin(), rising.end(), 1000000);
  for (const int position : {1024, 3072, 38911}) {
    std::vector<int> bad = rising;
    bad[position] = bad[39999] = -7;
    const auto uploaded = device.upload(bad);
    CHECK_THROWS_WITH(device.segments(uploaded),
                      mentions("segment " + std::to_string(position - 1)));
    CHECK_THROWS_WITH(device.segments_from_lengths(uploaded), mentions(std::to_string(position)));
    CHECK_THROWS_WITH(device.segments_from_sorted_keys(uploaded),
                      mentions(std::to_string(position)));
  }
  CHECK_THROWS_WITH(device.segments(device.upload({-1, 4})), mentions("-1"));
}

TEST_CASE("Offsets are checked in one launch") {
  const auto offsets = tiny_card().upload({2, 4, 4, 9});
  const simulator::Activity before = simulator::activity();
  const Segments segments = tiny_card().segments(offsets);
  CHECK(simulator::activity().launches == before.launches + 1);
  CHECK(segments.element_count() == 7);
}

}  // namespace
}  // namespace segfold::test
