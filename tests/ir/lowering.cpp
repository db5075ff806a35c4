// What programs lower to.
#include "segfold/segfold.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

template <class T>
auto shape(auto... extents) {
  return Device::cpu().view(static_cast<const T*>(nullptr), extents...);
}

TEST_CASE("a costly array is stored only if it would be computed several times") {
  const auto gather =
      jit([](Array<float, 1> table, Array<int, 1> indices) { return sum(exp(table)[indices]); });
  CHECK(gather.explain(shape<float>(1024), shape<int>(100'000)).temporary_bytes == 4096);
  CHECK(gather.explain(shape<float>(1024), shape<int>(10)).temporary_bytes == 0);

  const auto weighted = jit([](Array<float, 2> rows, Array<float, 1> logits) {
    const auto weights = exp(logits);
    return map(rows, [&](auto row) { return sum(row * weights); });
  });
  CHECK(weighted.explain(shape<float>(500, 256), shape<float>(256)).temporary_bytes == 1024);
  CHECK(weighted.explain(shape<float>(1, 256), shape<float>(256)).temporary_bytes == 0);
}

TEST_CASE("a cheap array is fused wherever it is read") {
  const auto program = jit([](Array<float, 1> xs) {
    const auto scaled = xs * 2;
    return max(slice(scaled, 1, length(xs)) - slice(scaled, 0, length(xs) - 1));
  });
  const Plan plan = program.explain(shape<float>(1000));
  CHECK(plan.stages.size() == 1);
  CHECK(plan.temporary_bytes == 0);
}

TEST_CASE("of a costly expression that is read twice, only the end is stored") {
  const auto program = jit([](Array<float, 1> xs) {
    const auto costly = log(exp(xs) + 1) * 2;
    return slice(costly, 1, length(xs)) - slice(costly, 0, length(xs) - 1);
  });
  const Plan plan = program.explain(shape<float>(1024));
  CHECK(plan.stages.size() == 2);
  CHECK(plan.temporary_bytes == 4096);
}

TEST_CASE("a stack of reductions is stored by their finish step") {
  const auto range = jit([](Array<float, 2> rows) {
    return map(rows, [](auto row) { return stack(min(row), max(row)); });
  });
  const Plan plan = range.explain(shape<float>(300, 1000));
  CHECK(plan.stages.size() == 1);
  CHECK(plan.temporary_bytes == 0);
}

TEST_CASE("checking keys and indices takes no pass of its own") {
  const auto sums = jit(
      [](Array<int, 1> keys, Array<float, 2> rows) { return reduce_by_index(keys, rows, 5, add); });
  CHECK(sums.explain(shape<int>(1000), shape<float>(1000, 34)).stages.size() == 1);
  const auto bag =
      jit([](Array<int, 1> words, Array<float, 2> vectors) { return sum(vectors[words]); });
  CHECK(bag.explain(shape<int>(1000), shape<float>(50, 34)).stages.size() == 1);
}

TEST_CASE("a long chain of stencils neither explodes nor keeps every step") {
  const auto smooth = jit([](Array<float, 1> xs) {
    for (int step = 0; step < 200; ++step)
      xs = slice(xs, 1, length(xs)) + slice(xs, 0, length(xs) - 1);
    return xs;
  });
  const Plan plan = smooth.explain(shape<float>(1 << 20));
  CHECK(plan.stages.size() <= 200);
  CHECK(plan.temporary_bytes <= 2 * (4 << 20));
}

TEST_CASE("a long chain of dependent reductions repeats a bounded amount of work") {
  const auto centre = jit([](Array<float, 1> xs) {
    for (int step = 0; step < 64; ++step) xs = xs - mean(xs);
    return xs;
  });
  const Plan plan = centre.explain(shape<float>(1000));
  int reductions = 0;
  for (const Plan::Stage& stage : plan.stages) reductions += stage.reductions;
  CHECK(reductions == 64);
  CHECK(plan.temporary_bytes > 4000);
}

TEST_CASE("the rows and the columns of a square matrix do not share a pass") {
  const auto margins =
      jit([](Array<float, 2> xs) { return tuple(sum(xs), segmented_reduce(xs, sum)); });
  const Plan plan = margins.explain(shape<float>(2048, 2048));
  REQUIRE(plan.stages.size() == 2);
  CHECK(plan.stages[0].strategy == Strategy::columns);
  CHECK(plan.stages[1].strategy != Strategy::columns);
}

TEST_CASE("an array that holds a concat is stored before it is split") {
  const auto program = jit([](Segments rows, Array<int, 1> xs) {
    return sum(map(xs, [&](auto x) { return sum(concat(split(xs * x, rows))); }), rows);
  });
  const Device cpu = Device::cpu();
  const auto xs = cpu.upload({1, 2, 3});
  CHECK(program(cpu.segments(cpu.upload({0, 1, 3})), xs).to_vector() ==
        std::vector<std::int64_t>{6, 30});
}

TEST_CASE("the elements of a concat that cannot be stored are searched for") {
  const auto program = jit([](Segments rows, Array<int, 1> xs) {
    return map(split(xs, rows), [&](auto row) {
      return sum(map(row, [&](auto x) { return sum(concat(split(xs * x, rows))); }));
    });
  });
  const Device cpu = Device::cpu();
  CHECK(program(cpu.segments(cpu.upload({1, 2, 2, 4})), cpu.upload({9, 1, 2, 3})).to_vector() ==
        std::vector<std::int64_t>{6, 0, 30});
}

TEST_CASE("a filter that feeds a reduction stores nothing") {
  const auto one_pass = [](const Plan& plan) {
    return plan.stages.size() == 1 && plan.temporary_bytes == 0;
  };
  const auto xs = shape<float>(100'000);
  CHECK(one_pass(jit([](Array<float, 1> x) { return mean(x[x > 0]); }).explain(xs)));
  CHECK(one_pass(jit([](Array<float, 1> x) { return argmax(x[x > 0]); }).explain(xs)));
  // The mask is written twice, so the tracer cannot tell that the lengths agree.
  const auto keyed = jit([](Array<int, 1> keys, Array<float, 1> x) {
    return reduce_by_index(keys[keys >= 0], x[keys >= 0], 10, sum);
  });
  CHECK(one_pass(keyed.explain(shape<int>(100'000), xs)));
}

TEST_CASE("a scan is stored only if it is read out of order or in two passes") {
  const auto xs = shape<float>(1 << 16);
  const auto temporary_bytes = [&](auto function) {
    return jit([&](Array<float, 1> x) { return function(x); }).explain(xs).temporary_bytes;
  };
  CHECK(temporary_bytes([](auto x) { return sqrt(scan(x * x, sum)); }) == 0);
  CHECK(temporary_bytes([](auto x) { return max(scan(x, max) - x); }) == 0);
  CHECK(temporary_bytes([](auto x) { return reverse(scan(x, sum)); }) == 4 << 16);
  CHECK(temporary_bytes([](auto x) {
          const auto totals = scan(x, sum);
          return totals / totals[length(x) - 1];
        }) == 4 << 16);
  CHECK(temporary_bytes([](auto x) {
          const auto totals = scan(x, sum);
          return totals == max(totals);
        }) >= 4 << 16);
}

TEST_CASE("a keyed reduction within ragged rows is one keyed stage") {
  const auto counts = jit([](Segments rows, Array<int, 1> keys) {
    return map(split(keys, rows), [](auto row) { return reduce_by_index(row, row, 4, sum); });
  });
  const Device cpu = Device::cpu();
  const auto keys = cpu.upload({9, 1, 3, 1, 2, 9});
  const auto offsets = cpu.upload({1, 4, 4, 5});
  for (const Segments& rows : {cpu.segments(offsets), cpu.segments_unchecked(offsets, 6)}) {
    CHECK(std::ranges::count(counts.explain(rows, keys).stages, Strategy::keyed,
                             &Plan::Stage::strategy) == 1);
    CHECK(counts(rows, keys).to_vector() ==
          std::vector<std::int64_t>{0, 2, 0, 3, 0, 0, 0, 0, 0, 0, 2, 0});
  }
}

TEST_CASE("a loop runs once for all the elements that use it") {
  const auto scaled = [](auto row) {
    return row * loop(
                     1.f, [](auto s) { return s > 0.1f; },
                     [&](auto s) { return minimum(mean(row * s), s / 2); });
  };
  const auto flat = jit([&](Array<float, 1> xs) { return scaled(xs); });
  const auto by_row = jit([&](Array<float, 2> rows) { return map(rows, scaled); });
  CHECK(flat.explain(shape<float>(100'000)).stages.front().segment_length == 1);
  CHECK(by_row.explain(shape<float>(300, 200)).stages.front().segment_length == 300);
}

TEST_CASE("a reshaped matrix is read along its memory") {
  const auto sums = jit([](Array<int, 2> xs) { return sum(reshape(xs, -1, 64)); });
  CHECK(sums.explain(shape<int>(6400, 100)).stages.front().strategy == Strategy::columns);
}

TEST_CASE("what cannot be lowered is refused when it is traced") {
  CHECK_THROWS_WITH(jit([](Array<int, 1> xs) {
                      return map(iota(length(xs)), [&](auto i) { return slice(xs, 0, i); });
                    }),
                    mentions("is ragged"));
  CHECK_THROWS_WITH(jit([](Segments rows, Array<int, 1> xs) { return split(xs, rows); }),
                    mentions("Return concat"));
  CHECK_THROWS_WITH(jit([](Array<int, 1> xs) {
                      Scalar<int> escaped;
                      map(xs, [&](auto x) { return escaped = x; });
                      return escaped;
                    }),
                    mentions("outside the map"));
}

}  // namespace
}  // namespace segfold::test
