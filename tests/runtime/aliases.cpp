// Outputs that are exactly an input.
#include "src/program_state.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

using Ints = std::vector<int>;

struct Point {
  BOOST_HANA_DEFINE_STRUCT(Point, (double, x), (short, tag));
};

/// Whether a call into its first argument would copy that first.
template <class Result, class... Parameters>
bool copies(const Program<Result(Parameters...)>& program, const auto& first, const auto&... rest) {
  const runtime::ProgramState state(program.handle().definition(), {});
  const detail::ArgumentList<Parameters...> list(first, rest...);
  const std::array outputs{&first.handle()};
  const Plan plan = state
                        .plan(first.device().handle().backend->target(),
                              state.signature().describe(list.span(), outputs))
                        .plan;
  return plan.stages.at(0).reason.starts_with("copies");
}

/// Runs a program into its first argument, and compares that with the interpreter.
std::string difference_in_place(const auto& program, const auto& first, const auto&... rest) {
  const Reference reference(program, first, rest...);
  program.into(first)(first, rest...);
  return reference.difference({first.owning_handle()}, {});
}

TEST_CASE("a map updates each element once, with no copy") {
  ON_EACH(devices());
  const auto step = jit([](Array<int, 2> total, Array<int, 1> xs) {
    return map(total, [&](auto row) { return row * 3 + xs; });
  });
  for (const Matrix& shape : Matrices{{3, 1027, 1, 2}, {2, 4100}, {70, 3}}) {
    CAPTURE(shape.rows, shape.length);
    const GuardedMatrix<int> total(device, shape);
    const auto xs = device.upload(whole_numbers<int>(shape.length, 0, 9));
    CHECK_FALSE(copies(step, total.view, xs));
    CHECK(difference_in_place(step, total.view, xs) == "");
    CHECK(total.changed_only_inside());
  }
}

TEST_CASE("an input that is read elsewhere, or later, is copied first") {
  ON_EACH(devices());
  const auto xs = device.upload(whole_numbers<int>(3000, 0, 9));
  const auto mirrored = jit([](Array<int, 1> x) { return x + 2 * reverse(x); });
  CHECK(copies(mirrored, xs));
  CHECK(difference_in_place(mirrored, xs) == "");
  CHECK(difference_in_place(mirrored, device.view(xs.data() + 2999, 1000).with_strides(-3)) == "");

  // The second result reads `x` after the first is stored, and `y` is swapped with it.
  const auto both =
      jit([](Array<int, 1> x, Array<int, 1> y) { return tuple(y + 1, x - max(x + y)); });
  const auto x = device.upload({1, 2, 3});
  const auto y = device.upload({30, 20, 10});
  both.into(x, y)(x, y);
  CHECK(x.to_vector() == Ints{31, 21, 11});
  CHECK(y.to_vector() == Ints{-30, -29, -28});
}

TEST_CASE("scalars and structs are updated in place") {
  ON_EACH(devices());
  const auto accumulate =
      jit([](Array<int, 1> xs, Scalar<std::int64_t> total) { return total + sum(xs); });
  const auto xs = device.upload(Ints(3000, 2));
  const auto total = device.upload(std::int64_t{5});
  for (int call = 0; call < 3; ++call) accumulate.into(total)(xs, total);
  CHECK(total.item() == 18'005);

  const auto reversed = jit([](Array<Point, 1> points) { return reverse(points); });
  CHECK(difference_in_place(reversed, device.upload<Point>({{1, 2}, {3, 4}, {5, 6}})) == "");
}

TEST_CASE("a scan, a scatter and a filter may overwrite their input") {
  ON_EACH(devices());
  const auto xs = device.upload(whole_numbers<int>(3000, 0, 9));
  CHECK(difference_in_place(jit([](Array<int, 1> x) { return scan(x, add); }), xs) == "");
  const auto replace = jit([](Array<int, 1> x, Array<int, 1> at) { return scatter(x, at, -at); });
  CHECK(difference_in_place(replace, xs, device.upload({2999, 5, 0, 5})) == "");

  const auto few = device.upload({-1, 4, -2, 6});
  jit([](Array<int, 1> x) { return x[x > 0]; }).into(few)(few);
  CHECK(few.to_vector() == Ints{4, 6, -2, 6});
}

TEST_CASE("any other overlap is refused before anything is written") {
  ON_EACH(devices());
  const auto next = jit([](Array<int, 2> x) { return x + 1; });
  const auto memory = device.upload({1, 2, 3, 4, 5});
  const auto square = device.view(memory.data(), 2, 2);
  for (const auto& out : {square.with_strides(1, 2), device.view(memory.data() + 1, 2, 2)})
    CHECK_THROWS_WITH(next.into(out)(square), mentions("output 1 overlaps argument 1"));
  CHECK(memory.to_vector() == Ints{1, 2, 3, 4, 5});

  // Calls that differ only in this do not share a plan.
  const auto other = device.empty<int>(2, 2);
  next.into(other)(square);
  next.into(square)(square);
  CHECK(square.to_vector() == other.to_vector());
}

}  // namespace
}  // namespace segfold::test
