// Programs that must run without temporaries: their plans, and their answers.
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

/// Plans are also checked for a full-size card, on which nothing here runs.
std::vector<sf::Device> planned_devices() {
  std::vector<sf::Device> all = devices();
  if (SEGFOLD_HAS_CUDA) all.push_back(sf::Device::simulator());
  return all;
}

void check_one_kernel(const sf::Plan& plan) {
  CAPTURE(plan);
  CHECK(plan.kernel_count() == 1);
  CHECK(plan.temporary_bytes == 0);
}

auto whole_floats(const sf::Device& device, int height, int width, int seed = 1) {
  return device.upload(whole_numbers<float>(height * width, -9, 9, seed), height, width);
}

auto softmax(const sf::Array<float, 1>& row) {
  const auto weights = sf::exp(row - sf::max(row));
  return weights / sf::sum(weights);
}

constexpr Tolerance float_sums{2e-5, 1e-30};

}  // namespace

TEST_CASE("min, max, mean and variance share one kernel", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> rows) {
    return sf::map(rows, [](auto row) {
      return sf::tuple(sf::min(row), sf::max(row), sf::mean(row), sf::variance(row));
    });
  });
  for (const sf::Device& device : planned_devices()) {
    for (const int length : {3, 1000})
      check_one_kernel(program.explain(device.empty<float>(20, length)));
    // The CPU calls its one kernel a second time to join the parts of long rows.
    const sf::Plan plan = program.explain(device.empty<float>(20, 100'000));
    CHECK(plan.stages.size() == 1);
    CHECK(plan.kernel_count() <= (device.is_cpu() ? 2 : 1));
  }
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK(difference_within({1e-5, 1e-5}, program, whole_floats(device, 9, 1000)) == "");
  }
}

TEST_CASE("softmax over rows of 4,096 is one kernel, and any length is right", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> rows) { return sf::map(rows, softmax); });
  for (const sf::Device& device : planned_devices()) {
    for (const int count : {1, 512})
      check_one_kernel(program.explain(device.empty<float>(count, 4096)));
  }
  for (const sf::Device& device : devices()) {
    for (const int length : {0, 5, 4096, 70'001}) {
      CAPTURE(device, length);
      CHECK(difference_within(float_sums, program, whole_floats(device, 2, length)) == "");
    }
  }
}

TEST_CASE("a row's scale and its quantised elements come from one kernel", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> rows) {
    return sf::map(rows, [](auto row) {
      const auto scale = sf::max(sf::abs(row)) / 127;
      return sf::tuple(scale, sf::cast<std::int8_t>(sf::round(row / scale)));
    });
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto rows = device.upload(real_numbers<float>(7 * 333, -50, 50), 7, 333);
    check_one_kernel(program.explain(rows));
    CHECK(difference(program, rows) == "");
  }
}

TEST_CASE("a product may depend on the sum of its row", "[fusion]") {
  const auto program = sf::jit([](sf::Array<int, 2> rows) {
    return sf::map(rows,
                   [](auto row) { return sf::product((row + sf::reduce(row, sf::add)) | 1); });
  });
  for (const sf::Device& device : devices()) {
    const auto rows = device.upload(whole_numbers<int>(11 * 100, -5, 5), 11, 100);
    check_one_kernel(program.explain(rows));
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(device, strategy);
      CHECK(difference(program.with({strategy}), rows) == "");
    }
  }
}

TEST_CASE("nearest centre stores nothing for each point and centre", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> points, sf::Array<float, 2> centres) {
    return sf::map(points, [&](auto point) {
      return sf::argmin(sf::map(
          centres, [&](auto centre) { return sf::sum((point - centre) * (point - centre)); }));
    });
  });
  for (const sf::Device& device : planned_devices()) {
    constexpr int points = 100'000;
    const sf::Plan plan =
        program.explain(device.empty<float>(points, 34), device.empty<float>(5, 34));
    CAPTURE(plan);
    CHECK(plan.temporary_bytes == 0);
    for (const sf::Plan::Stage& stage : plan.stages) CHECK(stage.scratch_bytes < points);
  }
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK(difference(program, whole_floats(device, 301, 34), whole_floats(device, 5, 34, 2)) == "");
  }
}

TEST_CASE("a matrix product is a reduction inside two maps", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> a, sf::Array<float, 2> b) {
    return sf::map(a, [&](auto row) {
      return sf::map(sf::transpose(b), [&](auto column) { return sf::sum(row * column); });
    });
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto a = whole_floats(device, 13, 70);
    const auto b = whole_floats(device, 70, 19, 2);
    check_one_kernel(program.explain(a, b));
    CHECK(difference_within({.absolute = 1e-9}, program, a, b) == "");
  }
}

TEST_CASE("a stencil feeds a reduction over the interior", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> grid) {
    const auto shifted = [&](int down, int right) {
      const auto rows = sf::slice(grid, 1 + down, sf::length(grid) - 1 + down);
      return sf::slice(rows, 1 + right, sf::length(grid, 1) - 1 + right, 1);
    };
    const auto change =
        shifted(-1, 0) + shifted(1, 0) + shifted(0, -1) + shifted(0, 1) - 4 * shifted(0, 0);
    return sf::max(sf::abs(change), sf::axes(0, 1));
  });
  std::vector<float> spike(40 * 51);
  spike[38 * 51 + 49] = 2;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    check_one_kernel(program.explain(device.upload(spike, 40, 51)));
    CHECK(program(device.upload(spike, 40, 51)).item() == 8);
  }
}

TEST_CASE("a reduction that a map reads is computed once", "[fusion]") {
  const auto program = sf::jit([](sf::Array<float, 2> rows) {
    return sf::map(rows, [&](auto row) { return row - sf::max(rows); });
  });
  for (const sf::Device& device : devices()) {
    const auto rows = whole_floats(device, 300, 40);
    const sf::Plan plan = program.explain(rows);
    CAPTURE(plan);
    std::int64_t reduced = 0;
    for (const sf::Plan::Stage& stage : plan.stages) {
      reduced += stage.reductions * stage.segments * stage.segment_length;
    }
    CHECK(reduced == rows.size());
    CHECK(difference(program, rows) == "");
  }
}
