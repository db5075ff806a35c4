#include "src/views.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "segfold/segfold.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {
namespace {

std::vector<std::intptr_t> bytes_of(const dynamic::View& view) {
  std::vector<std::intptr_t> bytes;
  for (std::int64_t i = 0; i < view.size() * view.element.bytes; ++i) {
    const std::int64_t element = i / view.element.bytes;
    const std::int64_t offset =
        element / view.extents[1] * view.strides[0] + element % view.extents[1] * view.strides[1];
    bytes.push_back(reinterpret_cast<std::intptr_t>(view.data) + offset * view.element.bytes +
                    i % view.element.bytes);
  }
  std::ranges::sort(bytes);
  return bytes;
}

TEST_CASE("overlap is exact for interleaved, reversed and repeating views") {
  std::mt19937 engine(1);
  std::vector<std::int32_t> memory(1024);
  const auto draw = [&] {
    const auto below = [&](int limit) { return std::int64_t(engine() % limit); };
    dynamic::View view{{}, &memory[512 + below(12)], below(2) == 0 ? Type::i32 : Type::i16, 2};
    view.extents = {below(5), 1 + below(4)};
    view.strides = {below(25) - 12, below(9) - 4};
    return view;
  };
  int wrong = 0;
  int overlapping = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const dynamic::View a = draw();
    const dynamic::View b = draw();
    const auto own = bytes_of(a);
    const bool meet = std::ranges::find_first_of(own, bytes_of(b)) != own.end();
    overlapping += meet ? 1 : 0;
    wrong += runtime::overlap(a, b) != meet ? 1 : 0;
    wrong += runtime::overlaps_itself(a) != (std::ranges::adjacent_find(own) != own.end()) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(overlapping > 300);
  CHECK(overlapping < 2700);
}

TEST_CASE("a buffer that was moved from is refused") {
  auto first = Device::cpu().upload(std::vector<int>{1, 2});
  const auto second = std::move(first);
  CHECK(second.to_vector() == std::vector<int>{1, 2});
  CHECK_THROWS_WITH(first.to_vector(), mentions("moved from"));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a strided view downloads in row-major order, in few runs or in many") {
  for (const Device& device : devices()) {
    for (const int count : {3, 1000}) {
      CAPTURE(device, count);
      std::vector<int> values(2 * std::size_t(count));
      std::iota(values.begin(), values.end(), 0);
      const auto buffer = device.upload(values);
      std::vector<int> odd_reversed;
      for (int i = count; i-- > 0;) odd_reversed.push_back(2 * i + 1);
      CHECK(device.view(buffer.data() + values.size() - 1, count).with_strides(-2).to_vector() ==
            odd_reversed);
    }
  }
}

}  // namespace
}  // namespace segfold::test
