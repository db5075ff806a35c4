// Every kernel against the reference, on inputs that touch an inaccessible page. One stray byte
// read or written ends the test with a segmentation fault.
#include <array>
#include <cstdint>

#include "tests/cpu/fixtures.hpp"

struct Particle {
  std::uint8_t kind;
  std::int16_t charge;
  float position[3];
  double mass;
};
BOOST_HANA_ADAPT_STRUCT(Particle, kind, charge, position, mass);

/// Reading `flag` and `weight` alone makes a record in which the float is not aligned.
struct Sparse {
  std::uint8_t unused[3];
  std::uint8_t flag;
  float weight;
  float rest[14];
};
BOOST_HANA_ADAPT_STRUCT(Sparse, unused, flag, weight, rest);

namespace segfold::test {
namespace {

using Shape = std::array<std::int64_t, 2>;
using Shapes = std::vector<Shape>;

Shapes crossed(const std::vector<std::int64_t>& rows, const std::vector<std::int64_t>& columns) {
  Shapes shapes;
  for (const std::int64_t count : rows) {
    for (const std::int64_t length : columns) shapes.push_back({count, length});
  }
  return shapes;
}

/// Both sides of the edges of registers, blocks and chunks. They need few distinct kernels.
const Shapes row_shapes = runs_long() ? crossed({1, 2, 16, 37}, {0, 1, 2, 3, 8, 13, 16, 17, 63, 64,
                                                                 100, 129, 511, 600, 2049, 4096})
                                      : crossed({3, 33}, {17, 31, 32, 33, 47, 2047, 2049, 2200});

template <class T>
void check_fenced(const auto& program, const Device& device, const std::vector<T>& values,
                  auto make_view) {
  const Fenced<T> last(values, true);
  const Fenced<T> first(values, false);
  const Reference reference(program, make_view(device, last.data()));
  CHECK(reference.difference({}, program, make_view(device, last.data())) == "");
  CHECK(reference.difference({}, program, make_view(device, first.data())) == "");
}

template <class T>
void check_shapes(const auto& program, const Shapes& shapes, const Device& device = Device::cpu()) {
  for (const Shape& shape : shapes) {
    CAPTURE(shape[0], shape[1]);
    check_fenced(program, device, whole_numbers<T>(shape[0] * shape[1], 0, 100),
                 [&](const Device& on, T* data) { return on.view(data, shape[0], shape[1]); });
  }
}

template <class T>
auto sum_and_argmax(int axis) {
  return jit([=](Array<T, 2> xs) { return tuple(sum(xs, axes(axis)), argmax(xs, axes(axis))); });
}

template <class T>
auto hashes(int axis) {
  return jit([=](Array<T, 2> xs) { return hash_in_order(xs, axes(axis)); });
}

/// Three phases, a value worth keeping, and narrow outputs. Every operation is exact.
auto quantise_rows() {
  return jit([](Array<float, 2> rows) {
    return map(rows, [](auto row) {
      auto roots = sqrt(row - min(row)) / 3.0F;
      auto scale = max(roots) + 1.0F;
      return tuple(scale, cast<std::int8_t>(roots / scale * 127.0F));
    });
  });
}

TEST_CASE("each strategy reduces rows") {
  const Strategy strategy =
      GENERATE(Strategy::many_segment, Strategy::small_segment, Strategy::large_segment);
  CAPTURE(strategy);
  check_shapes<float>(sum_and_argmax<float>(1).with({.strategy = strategy}), row_shapes);
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1).with({.strategy = strategy}), row_shapes);
  check_shapes<float>(quantise_rows().with({.strategy = strategy}),
                      runs_long() ? row_shapes : crossed({33}, {17, 131}));
}

TEST_CASE("short rows are transposed for their exact length") {
  check_shapes<std::int32_t>(hashes<std::int32_t>(1), crossed({35}, {1, 2, 3, 7, 13, 16}));
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1), crossed({35}, {3, 6}));
  check_shapes<double>(sum_and_argmax<double>(1), crossed({35}, {0, 5, 11}));
  check_shapes<float>(quantise_rows(), crossed({35}, {3, 8}));
}

TEST_CASE("columns of every width") {
  const Shapes shapes = crossed({700, 1301}, {2, 3, 7, 9, 16, 17, 100});
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), shapes);
  check_shapes<std::int16_t>(hashes<std::int16_t>(0), shapes);
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), {{3, 5000}, {130, 4100}});
}

TEST_CASE("tiles of long segments meet in order, or by atomics") {
  const auto totals = [](int axis) {
    return jit(
        [=](Array<std::int16_t, 2> xs) { return tuple(sum(xs, axes(axis)), max(xs, axes(axis))); });
  };
  const auto check_cut = [](const auto& program, Options options, Shape shape) {
    options.grain = -2;
    const auto input = Device::cpu().empty<std::int16_t>(shape[0], shape[1]);
    const Plan::Stage stage = program.with(options).explain(input).stages.at(0);
    CHECK(stage.finish == (options.finish == Finish::atomic ? Finish::atomic : Finish::tree));
    CHECK(stage.kernels.size() == (options.finish == Finish::atomic ? 3 : 2));
    check_shapes<std::int16_t>(program.with(options), {shape});
  };
  check_cut(hashes<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(1), {}, {2, 50'001});
  check_cut(sum_and_argmax<std::int16_t>(0), {}, {40'001, 3});
  check_cut(hashes<std::int16_t>(0), {}, {5001, 19});
  check_cut(totals(1), {.finish = Finish::atomic}, {2, 50'001});
  check_cut(totals(0), {.finish = Finish::atomic}, {5001, 19});
}

TEST_CASE("any strides, and segments of several runs") {
  const Strategy strategy = GENERATE(Strategy::many_segment, Strategy::small_segment,
                                     Strategy::large_segment, Strategy::columns);
  CAPTURE(strategy);
  const auto unordered = jit([](Array<int, 3> xs) { return argmax(xs, axes(0, 2)); });
  const auto ordered = jit([](Array<int, 3> xs) { return hash_in_order(xs, axes(0, 2)); });
  for (const std::int64_t run : {19, 33}) {
    CAPTURE(run);
    const auto values = whole_numbers<int>(100 * 18 * run, 0, 1000);
    check_fenced(unordered.with({.strategy = strategy}), Device::cpu(), values,
                 [&](const Device& on, int* data) { return on.view(data, 100, 18, run); });
    check_fenced(
        ordered.with({.strategy = strategy}), Device::cpu(), values,
        [&](const Device& on, int* data) {
          return on.view(data + values.size() - 1, 100, 18, run).with_strides(-18 * run, -run, -1);
        });
  }
}

TEST_CASE("structs are read and written whole") {
  const auto move = jit([](Array<Particle, 1> all) {
    return map(all, [](auto one) {
      return with<"mass">(one, get<"mass">(one) + cast<double>(get<"charge">(one)));
    });
  });
  const auto weigh = jit([](Array<Sparse, 1> all) {
    return sum(select(get<"flag">(all) > 3, get<"weight">(all), 0.0F));
  });
  for (const std::int64_t count : {2, 16, 45}) {
    std::vector<Particle> particles;
    std::vector<Sparse> sparse;
    for (const int value : whole_numbers<int>(count, 0, 9)) {
      const auto real = static_cast<float>(value);
      particles.push_back(
          {std::uint8_t(value), std::int16_t(-value), {real, 2 * real, 3 * real}, 0.5 * value});
      sparse.push_back({{}, std::uint8_t(value), real + 1, {}});
    }
    const auto view = [&](const Device& on, auto* data) { return on.view(data, count); };
    check_fenced(move, Device::cpu(), particles, view);
    check_fenced(weigh, Device::cpu(), sparse, view);
  }
}

TEST_CASE("outputs are written to their last byte and no further") {
  const auto program = quantise_rows();
  for (const std::int64_t length : {3, 8, 17, 131}) {
    const Device cpu = Device::cpu();
    const auto rows = cpu.upload(whole_numbers<float>(48 * length, 0, 100), 48, length);
    const Fenced<float> scales(std::vector<float>(48), true);
    const Fenced<std::int8_t> levels(std::vector<std::int8_t>(48 * length), true);
    program.into(cpu.view(scales.data(), 48), cpu.view(levels.data(), 48, length))(rows);
    CHECK(cpu.view(levels.data(), 48, length).to_vector() ==
          std::get<1>(program(rows)).to_vector());
  }
}

TEST_CASE("results too large for the cache are complete at any alignment") {
  constexpr std::int64_t count = (5 << 20) + 3;
  const auto ramp = jit([](Scalar<std::int64_t> n) { return cast<int>(iota(n)); });
  const auto buffer = Device::cpu().empty<int>(count + 1);
  for (const int offset : {0, 1}) {
    int* data = buffer.data() + offset;
    ramp.into(Device::cpu().view(data, count))(count);
    std::int64_t wrong = 0;
    for (std::int64_t i = 0; i < count; ++i) wrong += data[i] != i;
    CHECK(wrong == 0);
  }
}

TEST_CASE("the code for narrower registers gives the same answers") {
  const Device device = cpu_up_to(GENERATE(16, 32));
  check_shapes<double>(sum_and_argmax<double>(1), {{35, 3}, {35, 201}, {2, 9001}}, device);
  check_shapes<std::uint8_t>(hashes<std::uint8_t>(1), {{35, 3}, {35, 37}, {2, 9001}}, device);
  check_shapes<std::int16_t>(sum_and_argmax<std::int16_t>(0), {{701, 2}, {701, 21}}, device);
  check_shapes<float>(quantise_rows(), {{35, 3}, {35, 201}}, device);
}

}  // namespace
}  // namespace segfold::test
