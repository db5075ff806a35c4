// Phases that scan, scatter or loop, across the edges of lanes, chunks, tiles and tasks.
#include <array>
#include <utility>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Ints = Array<int, 1>;

/// Each changes if an earlier element is lost, repeated or moved.
const auto hashes = [](const auto& xs) { return get<0>(scan(hash_terms(xs), digits)); };

/// Small whole numbers add up exactly, and a long sum of floats has a wider carry.
const auto sums_before = [](const auto& xs) { return exclusive_scan(cast<float>(xs), sum); };

/// A scan that feeds a fold which does not commute, and one that needs an earlier phase.
const auto folded = [](const auto& xs) { return hash_in_order(scan(xs, add) ^ xs); };
const auto rescanned = [](const auto& xs) { return hashes(scan(xs, max) - reduce(xs, add)); };

auto over_rows(const Device& device, auto body) {
  return jit([=](Array<int, 2> xs) { return map(xs, body); }).with(many_tasks(device));
}

auto over_columns(const Device& device, auto body) {
  return jit([=](Array<int, 2> xs) { return transpose(map(transpose(xs), body)); })
      .with(many_tasks(device));
}

template <int rank = 1>
auto over_ragged_rows(const Device& device, auto body) {
  return jit([=](Segments rows, Array<int, rank> xs) { return concat(map(split(xs, rows), body)); })
      .with(many_tasks(device));
}

/// Under `many_tasks`, several tasks or blocks share a segment of this length.
int long_of(const Device& device) { return by_device(device, 50'021, 9'001); }

/// Offsets start at 3, and stop 2 short.
void check_ragged(const Device& device, const auto& program, int scale, auto... columns) {
  for (const auto& [name, lengths] : distributions(scale)) {
    CAPTURE(name);
    const auto offsets = offsets_of(lengths, 3);
    const int count = offsets.back() + 2;
    const auto xs =
        device.upload(whole_numbers<int>((count * ... * columns), 0, 99), count, columns...);
    CHECK(difference(program, device.segments(device.upload(offsets)), xs) == "");
  }
}

int scale_of(const Device& device) { return by_device(device, 17'000, 3'000); }

TEST_CASE("a scan keeps operand order under every strategy", "[scans]") {
  ON_EACH(devices());
  check_shapes<int>(device, over_rows(device, hashes), {{19, 129, 1, 2}, {37, 300}},
                    {std::begin(strategies), std::end(strategies)});
}

TEST_CASE("rows of any length are scanned", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32, 16}));
  const Matrices shapes = {
      {70, 3}, {1, 2'049, 1}, {1, long_of(device)}, {2, long_of(device), 3, 1}};
  check_shapes<int>(device, over_rows(device, sums_before), shapes);
  check_shapes<int>(device, over_rows(device, hashes), {shapes.back()});
}

TEST_CASE("columns are scanned, narrow or wide", "[scans]") {
  ON_EACH(devices());
  const int rows = long_of(device);
  check_shapes<int>(device, over_columns(device, sums_before), {{rows / 2, 3}, {rows / 30, 50}});
  check_shapes<int>(device, over_columns(device, hashes), {{rows / 2, 3}, {200, 600, 1, 1}});
}

TEST_CASE("a scan goes on from one run to the next", "[scans]") {
  ON_EACH(devices());
  const auto program =
      jit([](Array<int, 2> xs) { return sums_before(flatten(xs)); }).with(many_tasks(device));
  check_shapes<int>(device, program, {{long_of(device) / 37, 37, 0, 3}});
}

TEST_CASE("a scan shares a stage with folds", "[scans]") {
  ON_EACH(devices());
  check_shapes<int>(device, over_rows(device, folded), {{40, 70}, {1, long_of(device)}});
  check_shapes<int>(device, over_rows(device, rescanned), {{9, 1'100}});
  const auto ragged = jit([](Segments rows, Ints xs) {
                        return map(split(xs, rows), folded);
                      }).with(many_tasks(device));
  check_ragged(device, ragged, scale_of(device));
  check_ragged(device, over_ragged_rows(device, rescanned), scale_of(device));
}

TEST_CASE("ragged rows are scanned", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32}));
  const auto both = [](const auto& xs) {
    return hashes(xs) + cast<std::uint32_t>(sums_before(xs));
  };
  check_ragged(device, over_ragged_rows(device, both), scale_of(device));
}

TEST_CASE("ragged rows of columns are scanned", "[scans]") {
  ON_EACH(devices());
  check_ragged(device, over_ragged_rows<2>(device, hashes), by_device(device, 1'200, 300), 19);
}

/// Composes affine maps that share a factor, so the members are coupled and order matters.
template <class T, int Members>
void check_large_state(const Device& device) {
  const auto body = [](const auto& xs) {
    const auto mix = monoid(std::array<T, Members>{1}, [](auto a, auto b) {
      auto both = a;
      both[0] = a[0] * b[0];
      for (int i = 1; i < Members; ++i) both[i] = a[i] * b[0] + b[i];
      return both;
    });
    const auto states = map(cast<T>(xs), [](auto x) {
      std::array<Scalar<T>, Members> state{x * 2 + 1};
      for (int i = 1; i < Members; ++i) state[i] = x + i;
      return state;
    });
    return map(scan(states, mix), [](auto state) { return sum(stack(state)); });
  };
  const auto program = jit([=](Segments rows, Ints xs) {
                         return tuple(body(xs), concat(map(split(xs, rows), body)));
                       }).with(many_tasks(device));
  const auto offsets = offsets_of({3, 0, by_device(device, 900, 247), 129, 1});
  CHECK(difference(program, device.segments(device.upload(offsets)),
                   device.upload(whole_numbers<int>(offsets.back(), 0, 99))) == "");
}

TEST_CASE("a scan's state may be too large for registers", "[scans]") {
  ON_EACH(devices());
  by_device(device, check_large_state<std::uint64_t, 65>,
            check_large_state<std::uint32_t, 72>)(device);
}

TEST_CASE("a running float sum has the same bits under any schedule", "[scans]") {
  ON_EACH(devices());
  const auto sums = [](const auto& xs) { return scan(xs, sum); };
  const auto program = jit([=](Segments rows, Array<float, 1> xs) {
                         return tuple(sums(xs), concat(map(split(xs, rows), sums)));
                       }).with(many_tasks(device));
  const int count = by_device(device, 400'000, 9'000);
  const auto xs = device.upload(real_numbers<float>(count, 0, 1));
  const Segments rows = device.segments(device.upload({0, 5, count / 3, count}));
  CHECK(difference_within({.relative = 1e-5}, program, rows, xs) == "");
  const auto bits = [&] {
    const auto [flat, ragged] = program(rows, xs);
    return std::pair(flat.to_vector(), ragged.to_vector());
  };
  const auto first = bits();
  under_several_schedules(device, [&] { CHECK((bits() == first)); });
}

TEST_CASE("a filter stores values of every size", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32, 16}));
  const auto program =
      jit([](Ints xs) {
        const auto kept = xs > 0;
        return tuple(xs[kept], cast<std::int8_t>(xs)[kept], cast<double>(xs)[kept]);
      }).with(many_tasks(device));
  for (const int lowest : {-300, -9, 1}) {
    const Guarded xs(device, whole_numbers<int>(long_of(device), lowest, 10));
    CHECK(difference(program, xs.view()) == "");
  }
}

TEST_CASE("ragged rows are filtered", "[scans]") {
  ON_EACH(devices());
  const auto large = [](const auto& xs) { return xs[xs > 49]; };
  check_ragged(device, over_ragged_rows(device, large), scale_of(device));
}

TEST_CASE("columns are filtered, and read back", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32}));
  const auto backwards = [](const auto& xs) { return hash_in_order(reverse(xs[xs > 49])); };
  const auto program =
      jit([=](Array<int, 2> xs) { return map(transpose(xs), backwards); }).with(many_tasks(device));
  check_shapes<int>(device, program, {{700, 3}});
}

TEST_CASE("guarded loads of neighbours touch nothing outside their array", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32}));
  const auto twice = [](const auto& xs) { return append(xs, xs); };
  const auto program =
      jit([=](Array<std::uint8_t, 1> a, Array<std::int16_t, 1> b, Ints c, Array<double, 1> d) {
        return tuple(twice(a), twice(b), twice(c), twice(d));
      });
  for (const Fence fence : fences(device)) {
    const auto guarded = [&]<class T>(T) {
      return Guarded(device, whole_numbers<T>(53, 1, 200), 0, fence);
    };
    CHECK(difference(program, guarded(std::uint8_t{}).view(), guarded(std::int16_t{}).view(),
                     guarded(0).view(), guarded(0.0).view()) == "");
  }
}

TEST_CASE("loads of nearby elements touch nothing outside their array", "[scans]") {
  ON_EACH(devices_and_cpus_up_to({32}));
  // Indices that repeat, skip, fall, and start outside the array.
  const auto program = jit([](Ints xs) {
    return map(iota(length(xs)), [&](auto i) {
      const auto at = [&](auto index) {
        return select((index >= 0) & (index < length(xs)), xs[index], -1);
      };
      return tuple(at(i / 3), at(i / 2 * 3 - 20), at(i ^ 5), at(maximum(i - 7, 0)));
    });
  });
  for (const Fence fence : fences(device))
    CHECK(difference(program, Guarded(device, whole_numbers<int>(85, 1, 200), 0, fence).view()) ==
          "");
}

TEST_CASE("a loop runs on real elements only", "[scans]") {
  ON_EACH(devices());
  // All but a real element's own values would keep it going for ever.
  const auto stays = [](auto a, auto b) {
    return loop(
        a, [=](auto x) { return x != b; }, [](auto x) { return x; });
  };
  const auto body = [=](auto row, auto first) {
    const auto counts = scan(row * 0 + 1, add);
    return map(row, iota(length(row)), counts, [=](auto x, auto index, auto count) {
      return stays(x, first + cast<int>(index)) + stays(x, first + count - 1);
    });
  };
  const auto regular = jit([=](Array<int, 2> xs, Ints firsts) { return map(xs, firsts, body); });
  for (const auto& [rows, length] : {std::pair(3, 70), std::pair(21, 5)}) {
    std::vector<int> firsts = whole_numbers<int>(rows, 0, 999), xs, columns;
    for (int i = 0; i < rows * length; ++i) {
      xs.push_back(firsts[i / length] + i % length);
      columns.push_back(firsts[i % rows] + i / rows);
    }
    CHECK(difference(regular, device.upload(xs, rows, length), device.upload(firsts)) == "");
    const auto across = device.upload(columns, rows, length);
    CHECK(difference(regular, across.with_strides(1, rows), device.upload(firsts)) == "");
  }
  const auto ragged = jit([=](Segments rows, Ints xs, Ints firsts) {
    return concat(map(split(xs, rows), firsts, body));
  });
  CHECK(difference(ragged, device.segments(device.upload({0, 2, 2, 5})),
                   device.upload({10, 11, 30, 31, 32}), device.upload({10, 20, 30})) == "");
}

}  // namespace
}  // namespace segfold::test
