// Results whose sizes depend on data.
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Ints = std::vector<int>;
using Longs = std::vector<std::int64_t>;

const auto& positives() {
  static const auto program = jit([](Array<int, 1> xs) { return xs[xs > 0]; });
  return program;
}

const auto& histogram() {
  static const auto program = jit(
      [](Array<int, 1> keys) { return reduce_by_index(keys, keys * 0 + 1, max(keys) + 1, add); });
  return program;
}

bool waits(const Plan& plan) {
  return std::ranges::any_of(plan.stages, [](const Plan::Stage& stage) {
    return stage.reason.find("waits") != std::string::npos;
  });
}

TEST_CASE("a result has its true length, wherever it goes next") {
  ON_EACH(devices());
  const auto xs = device.upload({3, -1, 0, 5, -2, 7});
  const auto kept = positives()(xs);
  const View<const int, 1> early = kept;
  CHECK(early.size() == 3);
  CHECK(kept.to_vector() == Ints{3, 5, 7});
  CHECK(positives()(positives()(xs)).to_vector() == Ints{3, 5, 7});
  CHECK(positives()(xs).with_strides(0).to_vector() == Ints{3, 3, 3});
  CHECK(positives()(device.upload({-1, -2, -3})).to_vector().empty());
  CHECK(positives()(device.empty<int>(0)).size() == 0);
  CHECK(positives().handle()({xs.handle()})[0].view.extents[0] == 3);
  CHECK_FALSE(waits(positives().explain(xs)));
}

TEST_CASE("an output is a capacity") {
  ON_EACH(devices());
  const auto xs = device.upload({3, -1, 0, 5, -2, 7});
  const auto out = device.upload({9, 9, 9, 9});
  positives().into(out)(xs);
  CHECK(out.to_vector() == Ints{3, 5, 7, 9});

  const Guarded<int> two(device, {9, 9});
  const auto overflow = [&] {
    positives().into(two.view())(xs);
    device.synchronize();
  };
  CHECK_THROWS_AS(overflow(), Error);
  CHECK(two.changed_only(two.view().handle()));
}

TEST_CASE("a size with no bound is measured afresh in each call") {
  ON_EACH(devices());
  CHECK(histogram()(device.upload({2, 0, 2})).to_vector() == Ints{1, 0, 2});
  const auto wide = histogram()(device.upload({2, 0, 70})).to_vector();
  CHECK((wide.size() == 71 && wide[70] == 1));
  CHECK(histogram()(device.upload({1, 0, 1})).to_vector() == Ints{1, 2});
  CHECK(waits(histogram().explain(device.view<int>(nullptr, 3))));
  CHECK(histogram().compile(device.view<int>(nullptr, 3)).stages.size() >= 2);
}

TEST_CASE("one measured size may depend on another") {
  ON_EACH(devices());
  const auto chained = jit([](Array<int, 1> keys) {
    const auto counts = reduce_by_index(keys, keys * 0 + 1, max(keys) + 1, add);
    return max(reduce_by_index(counts, counts, max(counts) + 1, add));
  });
  const auto keys = device.upload({4, 1, 4, 1, 0});
  CHECK(chained(keys).item() == 4);
  CHECK(std::ranges::count(chained.explain(keys).stages, Strategy::keyed, &Plan::Stage::strategy) >=
        3);
}

TEST_CASE("memory follows the data where the bound is far above it") {
  ON_EACH(devices());
  const auto multiples = jit([](Scalar<std::int64_t> count) {
    const auto all = iota(count);
    return broadcast(all[all % 1000 == 0], 1 << 12, 1);
  });
  // The bound is 128 MiB.
  const dynamic::LazyBuffer result = [&] {
    const auto count = device.upload(std::int64_t{4096});
    return multiples.handle().enqueue(std::array{dynamic::Argument(count.handle())})[0];
  }();
  CHECK(result.room.view.extents[0] == 5);
  CHECK(numbers_of(result.view()).back() == 4000);
}

TEST_CASE("a result is row-major when an inner extent depends on data") {
  ON_EACH(devices());
  const auto columns =
      jit([](Array<int, 2> xs, Array<int, 1> keeps) { return filter(xs, keeps != 0, 1); });
  const auto kept = columns(device.upload({1, 2, 3, 4, 5, 6}, 2, 3), device.upload({1, 0, 1}));
  CHECK((kept.extent(1) == 2 && kept.stride(0) == 2));
  CHECK(kept.to_vector() == Ints{1, 3, 4, 6});
}

TEST_CASE("ragged rows come back compact, and go into the next call") {
  ON_EACH(devices());
  const auto kept = jit([](Segments rows, Array<int, 1> xs) {
    return tuple(ragged(map(split(xs, rows), [](auto row) { return row[row > 0]; })), length(xs));
  });
  const auto sums = jit([](Segments rows, Array<int, 1> xs) { return sum(xs, rows); });
  const auto xs = device.upload({8, 3, -1, 4, -5, 6, 8});
  const auto rows = device.segments(device.upload({1, 4, 4, 5, 6}));
  CHECK(rows.offsets().to_vector() == Longs{1, 4, 4, 5, 6});

  const auto [result, count] = kept(rows, xs);
  CHECK(sums(result.segments, result.values).to_vector() == Longs{7, 0, 0, 6});
  CHECK(result.values.to_vector() == Ints{3, 4, 6});
  CHECK(result.segments.offsets().to_vector() == Longs{0, 2, 2, 2, 3});
  CHECK((result.segments.count() == 4 && result.segments.element_count() == 3));
  CHECK(count.item() == 7);

  const auto values = device.upload({9, 9, 9, 9});
  const auto offsets = device.empty<std::int64_t>(5);
  kept.into(values, offsets, count)(rows, xs);
  CHECK(values.to_vector() == Ints{3, 4, 6, 9});
  CHECK(offsets.to_vector() == Longs{0, 2, 2, 2, 3});
}

TEST_CASE("ragged results may have no bound, a first offset, or rows of one length") {
  ON_EACH(devices());
  const auto ranges =
      jit([](Array<int, 1> counts) { return ragged(map(counts, [](auto n) { return iota(n); })); });
  const Ragged<std::int64_t> made = ranges(device.upload({2, 0, 3}));
  CHECK(made.values.to_vector() == Longs{0, 1, 0, 1, 2});
  CHECK(made.segments.offsets().to_vector() == Longs{0, 2, 2, 5});
  CHECK(ranges(device.empty<int>(0)).segments.offsets().to_vector() == Longs{0});

  const auto same = jit(
      [](Segments rows, Array<int, 2> xs) { return tuple(ragged(split(xs, rows)), ragged(xs)); });
  const auto [pairs, regular] =
      same(device.segments(device.upload({1, 1, 3})), device.upload({1, 2, 3, 4, 5, 6}, 3, 2));
  CHECK(pairs.values.to_vector() == Ints{3, 4, 5, 6});
  CHECK(pairs.segments.offsets().to_vector() == Longs{0, 0, 2});
  CHECK(regular.segments.offsets().to_vector() == Longs{0, 2, 4, 6});
}

TEST_CASE("a profile serves a program that measures") {
  const auto keys = Device::cpu().upload({2, 0, 2});
  Profile profile;
  histogram().tune(profile, keys);
  const auto tuned = histogram().tuned(profile);
  CHECK(tuned.explain(keys).tuning == Plan::Tuning::used);
  CHECK(tuned(keys).to_vector() == Ints{1, 0, 2});
}

}  // namespace
}  // namespace segfold::test
