// Maps and reductions over ragged segments.
#include "bench/workloads/ragged.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

/// Under `many_tasks`, several tasks or blocks share a segment of this length.
int scale_of(const Device& device) { return by_device(device, 8200, 3000); }

/// Calls `check(segments, elements)` for each distribution. Offsets start at 3, and stop 2 short.
template <class Offset = int>
void for_each_distribution(const Device& device, int scale, auto check) {
  for (const auto& [name, lengths] : distributions(scale)) {
    CAPTURE(name);
    const auto offsets = offsets_of<Offset>(lengths, 3);
    check(device.segments(device.upload(offsets)), static_cast<int>(offsets.back()) + 2);
  }
}

template <class T>
auto whole(const Device& device, int low, int high, auto... extents) {
  return device.upload(whole_numbers<T>((extents * ...), low, high), extents...);
}

auto hash_and_total(const Device& device) {
  return jit([](Segments rows, Array<int, 1> x) {
           return tuple(get<0>(segmented_reduce(hash_terms(x), rows, digits)), sum(x, rows));
         })
      .with(many_tasks(device));
}

auto row_hash_and_total(const Device& device) {
  return jit([](Segments rows, Array<float, 2> x) {
           return tuple(get<0>(segmented_reduce(hash_terms(x), rows, digits)), sum(x, rows));
         })
      .with(many_tasks(device));
}

auto float_sum(const Device& device) { return workloads::ragged_sum().with(many_tasks(device)); }
auto softmax(const Device& device) { return workloads::ragged_softmax().with(many_tasks(device)); }

TEST_CASE("ragged reductions keep operand order") {
  ON_EACH(devices_and_cpus_up_to({32, 16}));
  const auto program = hash_and_total(device);
  for (const auto& [name, lengths] : distributions(scale_of(device))) {
    CAPTURE(name);
    const auto offsets = offsets_of(lengths, 3);
    const Segments rows = device.segments(device.upload(offsets));
    const Guarded values(device, whole_numbers<int>(offsets.back(), -99, 99));
    const Reference expected(program, rows, values.view());
    CHECK(expected.difference({}, program, rows, values.view()) == "");
    if (!device.is_cpu())
      CHECK(expected.difference({}, program.with(finest), rows, values.view()) == "");
  }
}

TEST_CASE("the published operators reduce ragged views that start anywhere") {
  ON_EACH(devices());
  const auto best_run = workloads::ragged_mss().with(many_tasks(device));
  int skip = 0;
  for (const auto& [name, lengths] : distributions(scale_of(device))) {
    CAPTURE(name);
    const auto offsets = offsets_of(lengths);
    const Segments rows = device.segments(device.upload(offsets));
    const Guarded floats(device, whole_numbers<float>(offsets.back(), -300, 300), ++skip % 4,
                         Fence::before);
    CHECK(difference(float_sum(device), rows, floats.view()) == "");
    CHECK(difference(best_run, rows, whole<int>(device, -9, 9, offsets.back())) == "");
  }
}

TEST_CASE("ragged chunk folds count and index within their segment") {
  ON_EACH(devices_and_cpus_up_to({16}));
  const auto program = jit([](Segments rows, Array<float, 1> x) {
                         return tuple(argmax(x, rows), variance(x, rows), any(x > 8, rows),
                                      sum(cast<std::int8_t>(x), rows));
                       }).with(many_tasks(device));
  for_each_distribution(device, scale_of(device), [&](const Segments& rows, int count) {
    CHECK(difference_within({1e-4, 1e-5}, program, rows, whole<float>(device, -9, 9, count)) == "");
  });
}

TEST_CASE("a light ragged map widens narrow inputs") {
  ON_EACH(devices_and_cpus_up_to({16}));
  const auto program =
      jit([](Segments rows, Array<std::int8_t, 1> x, Array<bool, 1> flags) {
        return tuple(
            segmented_reduce(tuple(cast<int>(x), select(flags, cast<int>(x), 3) | 1), rows, digits),
            max(cast<int>(x) + 1, rows));
      }).with(many_tasks(device));
  for_each_distribution(device, scale_of(device), [&](const Segments& rows, int count) {
    const auto bytes = device.upload(whole_numbers<std::uint8_t>(count, 0, 1, 2));
    CHECK(difference(program, rows, whole<std::int8_t>(device, -128, 127, count),
                     device.view(reinterpret_cast<const bool*>(bytes.data()), count)) == "");
  });
}

TEST_CASE("ragged softmax is right, and one stage on the CPU, giants included") {
  ON_EACH(devices());
  const auto program = softmax(device);
  for_each_distribution(device, by_device(device, 8200, 1500),
                        [&](const Segments& rows, int count) {
                          const auto x = device.upload(real_numbers<float>(count, -5, 5));
                          CHECK(difference_within({.relative = 2e-5}, program, rows, x) == "");
                          const Plan plan = program.explain(rows, x);
                          if (device.is_cpu())
                            CHECK((plan.temporary_bytes == 0 && plan.stages.size() <= 1));
                        });
}

TEST_CASE("a ragged map sees its segment's inputs, results, length and indices") {
  ON_EACH(devices());
  const auto weigh = [](auto row, auto scale) {
    return map(row, iota(length(row)),
               [&](auto x, auto i) { return x * scale + cast<int>(i - length(row)); });
  };
  const auto only_writes = jit([&](Segments rows, Array<int, 1> x, Array<int, 1> scales) {
                             return concat(map(split(x, rows), scales, weigh));
                           }).with(many_tasks(device));
  const auto also_reduces =
      jit([&](Segments rows, Array<int, 1> x, Array<int, 1> scales) {
        const auto weighed = map(split(x, rows), scales, [&](auto row, auto scale) {
          return weigh(row - min(row), scale);
        });
        return tuple(concat(weighed), map(weighed, scales, [](auto row, auto initial) {
                       return reduce(row, add, initial);
                     }));
      }).with(many_tasks(device));
  for_each_distribution(
      device, by_device(device, 8200, 1500), [&](const Segments& rows, int count) {
        const auto x = whole<int>(device, -9, 9, count);
        const auto scales = device.upload(whole_numbers<int>(2 * rows.count(), -9, 9, 2));
        const auto first_half = device.view(scales.data(), rows.count());
        CHECK(difference(only_writes, rows, x, first_half.with_strides(2)) == "");
        CHECK(difference(also_reduces, rows, x, first_half) == "");
      });
}

TEST_CASE("a ragged gather reports only the indices that segments hold") {
  ON_EACH(devices());
  const auto program = jit([](Segments rows, Array<double, 1> values, Array<int, 1> columns,
                              Array<double, 1> x, Array<double, 1> initial) {
                         return segmented_reduce(values * x[columns], rows, add, initial);
                       }).with(many_tasks(device));
  const Guarded x(device, whole_numbers<double>(512, -9, 9));
  const int scale = by_device(device, 8200, 1500);
  for_each_distribution<std::int64_t>(device, scale, [&](const Segments& rows, int count) {
    const auto values = device.upload(whole_numbers<double>(count, -9, 9, 2));
    const auto initial = whole<double>(device, 1, 9, rows.count());
    auto columns = whole_numbers<int>(count, 0, 511, 3);
    columns[2] = columns[count - 2] = 512;
    CHECK(difference(program, rows, values, device.upload(columns), x.view(), initial) == "");
    if (rows.element_count() == 0) return;
    columns[count - 3] = -1;
    CHECK_THROWS_WITH(program(rows, values, device.upload(columns), x.view(), initial).to_vector(),
                      mentions("index") && mentions("range"));
  });
}

/// The interpreter would take longer than the kernel takes to compile.
void check_rows(const Device& device, const std::vector<int>& lengths, int width) {
  const auto offsets = offsets_of(lengths, 2);
  const auto values = whole_numbers<float>(std::int64_t{offsets.back()} * width, 0, 30);
  std::vector<std::uint32_t> expected_hashes(lengths.size() * width);
  std::vector<float> expected_sums(expected_hashes.size());
  for (std::size_t segment = 0; segment < lengths.size(); ++segment) {
    for (int i = offsets[segment] * width; i < offsets[segment + 1] * width; ++i) {
      const std::size_t result = segment * width + i % width;
      expected_hashes[result] = append_to_hash(expected_hashes[result], std::uint32_t(values[i]));
      expected_sums[result] += values[i];
    }
  }
  const Guarded memory(device, values);
  const auto x = memory.view(offsets.back(), width);
  const Segments rows = device.segments(device.upload(offsets));
  const auto program = row_hash_and_total(device);
  if (!device.is_cpu())
    CHECK(last_kernel(first_stage(program, rows, x)) == (width <= 4 ? "ragged" : "ragged_rows"));
  const auto [found_hashes, found_sums] = program(rows, x);
  CHECK((found_hashes.to_vector() == expected_hashes));
  CHECK((found_sums.to_vector() == expected_sums));
}

TEST_CASE("ragged rows of any width keep their order") {
  ON_EACH(devices());
  for (const int width : by_device<std::vector<int>>(device, {3, 5, 48, 150}, {3, 5, 48})) {
    const int scale = width < 48 ? by_device(device, 3200, 1500) : by_device(device, 400, 100);
    for (const auto& [name, lengths] : distributions(scale)) {
      CAPTURE(width, name);
      check_rows(device, lengths, width);
    }
  }
  check_rows(device, {70, 0, 5}, 301);
}

TEST_CASE("ragged rows find positions, and use values of their segment") {
  ON_EACH(devices());
  const auto program = jit([](Segments rows, Array<float, 2> x) {
                         return tuple(argmin(x, rows), concat(map(split(x, rows), [](auto group) {
                                        const auto largest = reduce(group, maximum);
                                        return map(group, [&](auto row) { return row - largest; });
                                      })));
                       }).with(many_tasks(device));
  for_each_distribution(device, 300, [&](const Segments& rows, int count) {
    CHECK(difference(program, rows, whole<float>(device, -99, 99, count, 4)) == "");
  });
}

TEST_CASE("ragged rows run several phases, over two kept axes") {
  ON_EACH(devices());
  const auto program = jit([](Segments rows, Array<int, 3> x) {
                         return map(split(x, rows), [](auto block) {
                           const auto highest = max(block);
                           return argmin(map(block, [&](auto row) { return (row - highest) & 7; }));
                         });
                       }).with(many_tasks(device));
  const auto offsets = offsets_of({2, 0, 1300, 1, 130});
  const auto values = whole<int>(device, -999, 999, offsets.back() * 2 * 20);
  const auto x = device.view(values.data(), offsets.back(), 2, 18).with_strides(40, 20, 1);
  CHECK(difference(program, device.segments(device.upload(offsets)), x) == "");
}

TEST_CASE("ragged segments run down contiguous columns") {
  ON_EACH(devices());
  const auto program =
      jit([](Segments rows, Array<float, 2> x) { return sum(transpose(x), rows); });
  const Segments rows = device.segments(device.upload({1, 5, 5, 4500, 5001}));
  const auto x = whole<float>(device, -9, 9, 3, 5001);
  if (!device.is_cpu()) CHECK(last_kernel(first_stage(program, rows, x)) == "ragged");
  CHECK(difference(program, rows, x) == "");
}

/// Folds by segment and by key, with a coupled state of `Members` 64-bit words.
template <std::size_t Members>
auto large_state_folds() {
  using State = std::array<Scalar<std::uint64_t>, Members>;
  return jit([](Segments rows, Array<int, 1> keys, Array<std::uint64_t, 1> x) {
    std::array<std::uint64_t, Members> identity{};
    identity.back() = 1;
    const auto wide = monoid(identity, [](State left, State right) {
      for (std::size_t i = 0; i + 1 < Members; ++i) right[i] += left[i] * right.back();
      right.back() *= left.back();
      return right;
    });
    std::array<Array<std::uint64_t, 1>, Members> states;
    for (std::size_t i = 0; i < Members; ++i) states[i] = (x + 2 * i) | 1;
    const auto total = [](const auto& all) {
      return std::accumulate(all.begin() + 1, all.end(), all[0]);
    };
    return tuple(total(segmented_reduce(states, rows, wide)),
                 total(reduce_by_index(keys, states, 3, wide)));
  });
}

TEST_CASE("ragged and keyed states may be too large for lanes or shared memory") {
  ON_EACH(devices());
  const auto program = (device.is_cpu() ? large_state_folds<70>() : large_state_folds<40>())
                           .with(many_tasks(device));
  const auto offsets = offsets_of({3, 0, by_device(device, 2500, 247), 129, 1});
  const Segments rows = device.segments(device.upload(offsets));
  const auto keys = whole<int>(device, 0, 2, offsets.back());
  const auto x = whole<std::uint64_t>(device, 0, 1000, offsets.back());
  CHECK(difference(program, rows, keys, x) == "");
  const Plan plan = program.explain(rows, keys, x);
  if (device.is_cpu()) {
    for (const Plan::Stage& stage : plan.stages) CHECK(stage.kernels.at(0).threads == 1);
  } else {
    CHECK(last_kernel(plan.stages.at(0)) == "ragged_rows");
  }
}

TEST_CASE("a ragged float sum neither drifts nor depends on the schedule") {
  ON_EACH(devices());
  const auto program = float_sum(device);
  const auto offsets =
      offsets_of({1, is_simulated(device) ? 60'000 : 3'000'000, 7, 127, 2000, 40'000});
  const auto rows = device.segments(device.upload(offsets));
  const auto sums =
      program(rows, device.upload(std::vector<float>(offsets.back(), 0.1F))).to_vector();
  for (std::size_t segment = 0; segment < sums.size(); ++segment) {
    const double exact = double{0.1F} * (offsets[segment + 1] - offsets[segment]);
    CHECK(std::abs(sums[segment] - exact) <= (is_simulated(device) ? 1e-6 : 1e-5) * exact);
  }

  const auto x = device.upload(real_numbers<float>(offsets.back(), -1, 1));
  const std::vector<float> first = program(rows, x).to_vector();
  under_several_schedules(device, [&] { CHECK(program(rows, x).to_vector() == first); });
}

TEST_CASE("ragged positions and lengths take 64 bits") {
  ON_EACH(devices());
  const auto program = jit([](Segments rows, Array<bool, 1> x) { return sum(x, rows); });
  const std::int64_t longest = is_simulated(device) ? 5000 : (std::int64_t{1} << 31) + 5;
  const std::vector<std::int64_t> lengths = {3, longest, 0, 70};
  std::vector<std::int64_t> offsets = {(std::int64_t{1} << 33) - 2};
  for (const std::int64_t length : lengths) offsets.push_back(offsets.back() + length);
  const auto yes = device.upload(true);
  const auto x = device.view(yes.data(), offsets.back()).with_strides(0);
  CHECK(program(device.segments(device.upload(offsets)), x).to_vector() == lengths);
}

TEST_CASE("unchecked offsets are clamped, and then give what checked ones do") {
  ON_EACH(devices());
  const auto program = hash_and_total(device);
  for (const auto& [name, lengths] : distributions(scale_of(device))) {
    CAPTURE(name);
    const auto clamped = offsets_of(lengths);
    const Segments checked = device.segments(device.upload(clamped));
    const std::int64_t count = clamped.back();
    auto loose = clamped;
    loose.front() = -5;
    loose.back() = std::numeric_limits<int>::max();
    const Guarded offsets(device, loose);
    const Guarded x(device, whole_numbers<int>(count, -99, 99));
    const auto unchecked = program(device.segments_unchecked(offsets.view(), count), x.view());
    CHECK((std::get<0>(unchecked).to_vector() ==
           std::get<0>(program(checked, x.view())).to_vector()));
  }

  const auto lengths = distributions(scale_of(device)).at("a giant among tiny ones");
  const auto offsets = offsets_of(lengths);
  const auto x = whole<float>(device, 0, 9, offsets.back());
  const auto given = device.upload(offsets);
  CHECK(softmax(device)(device.segments_unchecked(given, x.size()), x).to_vector() ==
        softmax(device)(device.segments(given), x).to_vector());
  const int count = offsets.back() + 5;
  CHECK(difference(row_hash_and_total(device),
                   device.segments_unchecked(device.upload(offsets_of(lengths, 3)), count),
                   whole<float>(device, 0, 30, count, 3)) == "");
}

// The simulator also fails a kernel that races, or reads what nobody wrote.
TEST_CASE("garbage offsets touch nothing out of bounds") {
  ON_EACH(devices());
  const int size = by_device(device, 1 << 16, 1 << 13);
  const int width = by_device(device, 48, 3);
  const Guarded ones(device, std::vector<float>(size, 1));
  const Guarded integers(device, std::vector<int>(size, 1));
  const Guarded output(device, std::vector<float>(size));
  const auto normalise = softmax(device);
  const auto fold = hash_and_total(device);
  const auto fold_rows = row_hash_and_total(device);
  const auto total = jit([](Array<float, 1> xs) { return sum(xs); });
  for (int seed = 0; seed < (is_simulated(device) ? 8 : 40); ++seed) {
    CAPTURE(seed);
    const int reach = std::array{size / width, size + 9, 1 << 30, 40}[seed % 4];
    const int count = std::array{3, 20, 1024, by_device(device, 30'000, 1500), 9}[seed % 5];
    auto garbage = whole_numbers<int>(count, -reach / 8, reach, seed);
    // Mostly rising ones reach the paths of giants.
    if (seed / 4 % 2 == 1) std::sort(garbage.begin(), garbage.end() - count / 4);
    garbage.insert(garbage.begin() + 1, {2, 1});  // so that none is valid by chance
    if (seed % 3 == 0) {
      garbage.front() = std::numeric_limits<int>::min();
      garbage.back() = std::numeric_limits<int>::max();
    }
    const Guarded offsets(device, garbage);
    const Segments bad = device.segments_unchecked(offsets.view(), size);
    CHECK_THROWS_WITH((normalise.into(output.view())(bad, ones.view()), device.synchronize()),
                      mentions("concat"));
    if (!device.is_cpu()) {
      // The error comes late, so the caller has a result, which must be safe to read.
      const auto unspecified = normalise(bad, ones.view());
      CHECK_THROWS_WITH(device.synchronize(), mentions("concat"));
      CHECK_NOTHROW(total(unspecified).item());
    }
    const auto is_count = [&](auto sum) { return sum >= 0 && sum <= size; };
    CHECK(std::ranges::all_of(std::get<1>(fold(bad, integers.view())).to_vector(), is_count));
    const auto rows = fold_rows(device.segments_unchecked(offsets.view(), size / width),
                                ones.view(size / width, width));
    CHECK(std::ranges::all_of(std::get<1>(rows).to_vector(), is_count));
  }
}

}  // namespace
}  // namespace segfold::test
