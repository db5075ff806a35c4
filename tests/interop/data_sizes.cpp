// When a call whose sizes depend on data waits for the GPU.
#include "segfold/segfold.hpp"
#include "tests/interop/caller.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

using Ints = std::vector<int>;

auto make_positives() {
  return jit([](Array<int, 1> xs) { return tuple(xs[xs > 0], length(xs[xs > 0])); });
}

TEST_CASE("a result that has a bound waits only when its size is asked for") {
  const Card card;
  const auto positives = make_positives();
  const auto xs = card.device.upload({3, -1, 5});
  positives(xs);
  const std::int64_t before = waits();
  const auto [kept, count] = positives(xs);
  CHECK(waits() == before);
  CHECK(kept.size() == 2);
  const std::int64_t after = waits();
  CHECK(after > before);
  CHECK((kept.extent(0) == 2 && waits() == after));
}

TEST_CASE("a graph replays with new sizes, and a call that would wait leaves it whole",
          "[.scans]") {
  const Card card;
  const Stream stream(card);
  const Device device = stream.device();
  const auto total =
      jit([](Array<int, 1> keys) { return max(reduce_by_index(keys, keys, max(keys) + 1, add)); });
  const auto xs = device.upload({3, -1, 5});
  const auto out = device.upload({0, 0, 0});
  const auto count = device.upload(std::int64_t{0});
  const Graph graph(stream, [&] {
    CHECK_THROWS_WITH(total(xs), mentions("depends on data") && mentions("capturing"));
    make_positives().into(out, count)(xs);
  });
  graph.replay(stream);
  CHECK((out.to_vector() == Ints{3, 5, 0} && count.item() == 2));
  card.backend.upload(xs.data(), Ints{-4, 0, 8}.data(), 3 * sizeof(int), nullptr);
  graph.replay(stream);
  CHECK((out.to_vector() == Ints{8, 5, 0} && count.item() == 1));
}

}  // namespace
}  // namespace segfold::test
