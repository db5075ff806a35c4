// Draws shapes, strides, addresses and options, large enough to reach several blocks.
#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Sample = std::uint16_t;
using Cube = Array<Sample, 3>;
using Triple = std::array<std::int64_t, 3>;

std::vector<dynamic::Program> programs() {
  const auto ordered = [](auto over) {
    return jit([=](const Cube& xs) { return hash_in_order(xs, over); }).handle();
  };
  const auto commutative = [](auto over) {
    return jit([=](const Cube& xs) { return tuple(sum(xs, over), argmax(xs, over)); }).handle();
  };
  const auto centred = jit([](const Cube& xs) {
    return map(xs, [](auto rows) { return map(rows, [](auto row) { return row - min(row); }); });
  });
  const auto widened = jit([](const Cube& xs) { return cast<float>(xs); });
  return {ordered(axes(2)),        ordered(axes(1)),     ordered(axes(1, 2)),
          commutative(axes(2)),    commutative(axes(1)), commutative(axes(0, 1)),
          commutative(axes(0, 2)), centred.handle(),     widened.handle()};
}

class Draw {
 public:
  explicit Draw(int seed) : random_(seed) {}

  int below(int bound) { return static_cast<int>(random_() % bound); }

  /// Spreads up to 2^16 elements over the axes, often in whole vectors.
  Triple extents() {
    Triple extents{};
    int tenths_of_bits = 160;
    for (const int axis : {2, 1, 0}) {
      const int taken = axis == 1 && below(2) == 0 ? tenths_of_bits : below(tenths_of_bits + 1);
      tenths_of_bits -= taken;
      extents[axis] = std::llround(std::exp2(taken / 10.0));
      if (extents[axis] > 8 && below(2) == 0) extents[axis] &= ~7;
    }
    return extents;
  }

  Options options() {
    const Strategy choices[] = {Strategy::automatic,     Strategy::automatic,
                                Strategy::large_segment, Strategy::small_segment,
                                Strategy::many_segment,  Strategy::columns};
    return {.strategy = choices[below(std::size(choices))], .grain = below(5) - 2};
  }

 private:
  std::mt19937 random_;
};

TEST_CASE("random layouts agree with the interpreter and stay inside their views") {
  ON_EACH(devices());
  const bool is_real_gpu = !device.is_cpu() && !is_simulated(device);
  const std::vector<dynamic::Program> all = programs();
  for (int seed = 0; seed < (runs_long() || is_real_gpu ? 90 : 9); ++seed) {
    Draw draw(seed);
    const auto [outer, middle, inner] = draw.extents();
    const std::int64_t step = draw.below(8) == 0 ? 2 : 1;
    const std::int64_t pitch = inner * step + (draw.below(3) == 0 ? draw.below(9) : 0);
    const std::int64_t plane = middle * pitch + (draw.below(4) == 0 ? 8 : 0);
    const int skip = draw.below(2) == 0 ? draw.below(8) : 0;
    const bool flipped = draw.below(8) == 0;
    Options options = draw.options();
    if (device.is_cpu() && !accepts(options.strategy, outer * middle * inner))
      options.strategy = Strategy::automatic;
    CAPTURE(seed, outer, middle, inner, step, pitch, plane, skip, flipped);

    const Guarded memory(device, whole_numbers<Sample>(outer * plane, 0, 999, seed), skip);
    const auto view =
        device.view(memory.data() + (flipped ? (middle - 1) * pitch : 0), outer, middle, inner)
            .with_strides(plane, flipped ? -pitch : pitch, step);
    memory.forbid_all_but(view.handle());
    const dynamic::Program program = all[seed % all.size()].with(options);
    const dynamic::Argument arguments[] = {view.handle()};
    CAPTURE(program.explain(arguments));
    CHECK(Reference(program, arguments).difference(program(arguments), {}) == "");
  }
}

}  // namespace
}  // namespace segfold::test
