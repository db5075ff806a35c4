#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/cpu_ragged/fixtures.hpp"

namespace segfold::test {
namespace {

/// A segment this long is a giant under `fine`.
constexpr int scalar_scale = 8200;
constexpr int row_scale = 400;

/// Calls `check(segments, elements)` for each distribution. Offsets start above 0, and stop short.
void for_each_distribution(const Device& device, int scale,
                           const std::function<void(const Segments&, int)>& check) {
  for (const auto& [name, lengths] : distributions(scale)) {
    CAPTURE(name);
    const auto offsets = offsets_of(lengths, 3);
    check(device.segments(device.upload(offsets)), offsets.back() + 2);
  }
}

auto hash_and_total() {
  return jit([](Segments rows, Array<int, 1> x) {
           return tuple(get<0>(segmented_reduce(tuple(x, 31), rows, polynomial_hash())),
                        sum(x, rows));
         })
      .with(fine);
}

auto float_sum() {
  return jit([](Segments rows, Array<float, 1> x) { return segmented_reduce(x, rows, add); })
      .with(fine);
}

auto softmax() {
  return jit([](Segments rows, Array<float, 1> x) {
           return concat(map(split(x, rows), [](auto row) {
             auto weights = exp(row - max(row));
             return weights / sum(weights);
           }));
         })
      .with(fine);
}

auto row_sum() {
  return jit([](Segments rows, Array<float, 2> x) { return segmented_reduce(x, rows, add); })
      .with(fine);
}

TEST_CASE("ragged reductions keep operand order at every vector width") {
  const auto program = hash_and_total();
  for (const auto& [name, lengths] : distributions(scalar_scale)) {
    const auto offsets = offsets_of(lengths, 3);
    const Fenced values(whole_numbers<int>(offsets.back(), -99, 99));
    const Device cpu = Device::cpu();
    const Reference reference(program, cpu.segments(cpu.upload(offsets)), values.on(cpu));
    for (const int vector_bytes : {64, 32, 16}) {
      CAPTURE(name, vector_bytes);
      const Device device = cpu_up_to(vector_bytes);
      CHECK(reference.difference({}, program, device.segments(device.upload(offsets)),
                                 values.on(device)) == "");
    }
  }
}

TEST_CASE("ragged chunk folds count and index within their segment") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program = jit([](Segments rows, Array<float, 1> x) {
                         return tuple(argmax(x, rows), variance(x, rows), any(x > 8, rows),
                                      sum(cast<std::int8_t>(x), rows));
                       }).with(fine);
  for_each_distribution(device, scalar_scale, [&](const Segments& rows, int elements) {
    const auto x = device.upload(whole_numbers<float>(elements, -9, 9));
    CHECK(difference_within({1e-4, 1e-5}, program, rows, x) == "");
  });
}

TEST_CASE("a light map that widens its inputs is done by the folds") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program =
      jit([](Segments rows, Array<std::int8_t, 1> x, Array<bool, 1> flags) {
        return tuple(segmented_reduce(tuple(cast<int>(x), select(flags, cast<int>(x), 3) | 1), rows,
                                      polynomial_hash()),
                     max(cast<int>(x) + 1, rows));
      }).with(fine);
  for_each_distribution(device, scalar_scale, [&](const Segments& rows, int elements) {
    const auto x = device.upload(whole_numbers<std::int8_t>(elements, -128, 127));
    const auto bytes = device.upload(whole_numbers<std::uint8_t>(elements, 0, 1, 2));
    CHECK(difference(program, rows, x,
                     device.view(reinterpret_cast<const bool*>(bytes.data()), elements)) == "");
  });
}

TEST_CASE("ragged softmax is one stage, giants included") {
  const Device device = Device::cpu();
  const auto program = softmax();
  for_each_distribution(device, scalar_scale, [&](const Segments& rows, int elements) {
    const auto x = device.upload(real_numbers<float>(elements, -5, 5));
    CHECK(difference_within({.relative = 2e-5}, program, rows, x) == "");
    const Plan plan = program.explain(rows, x);
    CHECK(plan.temporary_bytes == 0);
    CHECK(plan.stages.size() <= 1);
  });
}

TEST_CASE("a long segment keeps values between phases while they fit") {
  const Device device = cpu_up_to(GENERATE(64, 16));
  const auto program = softmax().with({.grain = 2});
  const auto offsets = offsets_of({129, 5, 2049, 8192, 8193, 0, 32'768, 32'769, 143}, 3);
  CHECK(difference_within({.relative = 2e-5}, program, device.segments(device.upload(offsets)),
                          device.upload(real_numbers<float>(offsets.back(), -5, 5))) == "");
}

TEST_CASE("a ragged map sees its segment's inputs, length and indices") {
  const Device device = Device::cpu();
  const auto weigh = [](auto row, auto scale) {
    return map(row, iota(length(row)),
               [&](auto x, auto i) { return x * scale + cast<int>(i - length(row)); });
  };
  const auto only_writes = jit([&](Segments rows, Array<int, 1> x, Array<int, 1> scales) {
                             return concat(map(split(x, rows), scales, weigh));
                           }).with(fine);
  const auto also_reduces =
      jit([&](Segments rows, Array<int, 1> x, Array<int, 1> scales) {
        const auto weighed = map(split(x, rows), scales, weigh);
        return tuple(concat(weighed), map(weighed, scales, [](auto row, auto initial) {
                       return reduce(row, add, initial);
                     }));
      }).with(fine);
  for_each_distribution(device, scalar_scale, [&](const Segments& rows, int elements) {
    const auto x = device.upload(whole_numbers<int>(elements, -9, 9));
    const auto scales = device.upload(whole_numbers<int>(2 * rows.count(), -9, 9, 2));
    const auto every_other = device.view(scales.data(), rows.count()).with_strides(2);
    CHECK(difference(only_writes, rows, x, every_other) == "");
    CHECK(difference(also_reduces, rows, x, device.view(scales.data(), rows.count())) == "");
  });
}

TEST_CASE("a ragged gather reports only the indices that segments hold") {
  const Device device = Device::cpu();
  const auto spmv =
      jit([](Segments rows, Array<double, 1> values, Array<int, 1> columns, Array<double, 1> x) {
        return segmented_reduce(values * x[columns], rows, add);
      }).with(fine);
  const Fenced x(whole_numbers<double>(512, -9, 9));
  for_each_distribution(device, scalar_scale, [&](const Segments& rows, int elements) {
    const auto values = device.upload(whole_numbers<double>(elements, -9, 9, 2));
    auto columns = whole_numbers<int>(elements, 0, 511, 3);
    columns[2] = columns[elements - 2] = 512;
    CHECK(difference_within({.absolute = 1e-9}, spmv, rows, values, device.upload(columns),
                            x.on(device)) == "");
    if (rows.element_count() == 0) return;
    columns[elements - 3] = -1;
    CHECK_THROWS_WITH(spmv(rows, values, device.upload(columns), x.on(device)), mentions("range"));
  });
}

TEST_CASE("ragged rows of any width") {
  const Device device = Device::cpu();
  const auto program = row_sum();
  const int width = GENERATE(3, 48, 150);
  CAPTURE(width);
  for (const auto& [name, lengths] : distributions(width == 3 ? 8 * row_scale : row_scale)) {
    CAPTURE(name);
    const auto offsets = offsets_of(lengths, 1);
    const auto values = whole_numbers<float>(std::int64_t{offsets.back()} * width, -9, 9);
    std::vector<float> expected(lengths.size() * width);
    for (std::size_t segment = 0; segment < lengths.size(); ++segment) {
      for (int i = offsets[segment] * width; i < offsets[segment + 1] * width; ++i) {
        expected[segment * width + i % width] += values[i];
      }
    }
    const Fenced memory(values);
    const auto x = device.view(memory.on(device).data(), offsets.back(), width);
    CHECK((program(device.segments(device.upload(offsets)), x).to_vector() == expected));
  }
}

TEST_CASE("ragged rows in several phases, over two kept axes") {
  const Device device = Device::cpu();
  const auto program = jit([](Segments rows, Array<int, 3> x) {
                         return map(split(x, rows), [](auto block) {
                           const auto highest = max(block);
                           return argmin(map(block, [&](auto row) { return (row - highest) & 7; }));
                         });
                       }).with(fine);
  const auto offsets = offsets_of({2, 0, 1300, 1, 130});
  const auto values = device.upload(whole_numbers<int>(offsets.back() * 2 * 20, -999, 999));
  const auto x = device.view(values.data(), offsets.back(), 2, 18).with_strides(40, 20, 1);
  CHECK(difference(program, device.segments(device.upload(offsets)), x) == "");
}

TEST_CASE("ragged states too large for registers") {
  const Device device = Device::cpu();
  const auto program = jit([](Segments rows, Array<std::int64_t, 1> x) {
                         return segmented_reduce(map(x, many_variants), rows, add);
                       }).with(fine);
  const auto offsets = offsets_of({3, 0, 2500, 129, 1});
  const auto rows = device.segments(device.upload(offsets));
  const auto x = device.upload(whole_numbers<std::int64_t>(offsets.back(), 0, 999));
  CHECK(difference(program, rows, x) == "");
  CHECK(program.explain(rows, x).stages.at(0).kernels.at(0).threads == 1);
}

TEST_CASE("a ragged float sum neither drifts nor depends on the number of threads") {
  const Device device = Device::cpu();
  const auto program = float_sum();
  const auto offsets = offsets_of({1, 3'000'000, 127, 2000, 40'000});
  const auto rows = device.segments(device.upload(offsets));
  const auto sums =
      program(rows, device.upload(std::vector<float>(offsets.back(), 0.1F))).to_vector();
  for (std::size_t segment = 0; segment < sums.size(); ++segment) {
    const double exact = 0.1 * (offsets[segment + 1] - offsets[segment]);
    CHECK(std::abs(sums[segment] - exact) <= 1e-5 * exact);
  }

  const auto x = device.upload(real_numbers<float>(offsets.back(), -1, 1));
  std::vector<float> alone;
  on_threads(1, [&] { alone = program(rows, x).to_vector(); });
  for (const int threads : {2, 7}) {
    on_threads(threads, [&] { CHECK(program(rows, x).to_vector() == alone); });
  }
}

TEST_CASE("ragged positions and lengths take 64 bits") {
  const Device device = Device::cpu();
  const auto program = jit([](Segments rows, Array<bool, 1> x) { return sum(x, rows); });
  const std::vector<std::int64_t> lengths = {3, (std::int64_t{1} << 31) + 5, 0, 70};
  std::vector<std::int64_t> offsets = {(std::int64_t{1} << 33) - 2};
  for (const std::int64_t length : lengths) offsets.push_back(offsets.back() + length);
  const bool yes = true;
  const auto x = device.view(&yes, offsets.back()).with_strides(0);
  CHECK(program(device.segments(device.upload(offsets)), x).to_vector() == lengths);
}

TEST_CASE("ragged work is balanced, and its scratch grows with tasks alone") {
  const Device device = Device::cpu();
  const auto program = float_sum().with({});
  constexpr int size = 1 << 22;
  const auto x = device.empty<float>(size);
  for (const auto& lengths : {std::vector{size}, std::vector<int>(size)}) {
    const Plan plan = program.explain(device.segments(device.upload(offsets_of(lengths))), x);
    const Plan::Stage& stage = plan.stages.at(0);
    CHECK(stage.strategy == Strategy::ragged);
    CHECK(stage.kernels.at(0).blocks >= 32);
    CHECK(plan.temporary_bytes + stage.scratch_bytes <= 512 * stage.kernels.at(0).blocks);
    CHECK(stage.kernels.at(0).blocks <= size / 25'000);
  }
}

TEST_CASE("unchecked offsets are clamped") {
  const Device device = Device::cpu();
  const auto program = hash_and_total();
  for (const auto& [name, lengths] : distributions(scalar_scale)) {
    CAPTURE(name);
    auto clamped = offsets_of(lengths);
    std::vector<std::int64_t> loose(clamped.begin(), clamped.end());
    loose.front() = -5;
    loose.back() = std::numeric_limits<std::int64_t>::max();
    const Fenced offsets(loose);
    const Fenced x(whole_numbers<int>(clamped.back(), -99, 99));
    const auto unchecked =
        program(device.segments_unchecked(offsets.on(device), clamped.back()), x.on(device));
    const auto checked = program(device.segments(device.upload(clamped)), x.on(device));
    CHECK((std::get<0>(unchecked).to_vector() == std::get<0>(checked).to_vector()));
  }
}

TEST_CASE("garbage offsets touch nothing out of bounds") {
  const Device device = Device::cpu();
  constexpr int size = 1 << 16;
  const Fenced ones(std::vector<float>(size, 1));
  const Fenced output{std::vector<float>(size)};
  const auto normalise = softmax();
  const auto count_rows = row_sum();
  const auto matrix = device.view(ones.on(device).data(), size / 16, 16);
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const int reach = std::array{size / 16, size + 9, 1 << 30, 40}[seed % 4];
    auto garbage =
        whole_numbers<int>(std::array{3, 20, 1024, 30'000, 9}[seed % 5], -reach / 8, reach, seed);
    // Mostly rising ones reach the paths of giants.
    if (seed >= 20) std::sort(garbage.begin(), garbage.end() - std::ssize(garbage) / 4);
    garbage.insert(garbage.begin() + 1, {2, 1});  // so that none is valid by chance
    const Fenced offsets(garbage);
    CHECK_THROWS_WITH(normalise.into(output.on(device))(
                          device.segments_unchecked(offsets.on(device), size), ones.on(device)),
                      mentions("concat"));
    const auto counts =
        count_rows(device.segments_unchecked(offsets.on(device), size / 16), matrix).to_vector();
    CHECK(std::ranges::all_of(counts, [](float count) { return count >= 0 && count <= size; }));
  }
}

}  // namespace
}  // namespace segfold::test
