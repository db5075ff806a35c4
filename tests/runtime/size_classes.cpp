// Which calls share a plan. Nothing here is compiled.
#include <future>
#include <random>

#include "bench/workloads/ragged.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/planning.hpp"

namespace segfold::test {
namespace {

using Extents = std::vector<std::int64_t>;

/// Row-major, and never read.
dynamic::View shaped(const Extents& extents, Type type = Type::f32) {
  alignas(16) static char memory[16];
  return dynamic::Device::cpu().view(type, memory, extents, true);
}

struct Planner {
  Planner(const auto& program, const codegen::Target& target)
      : backend(target), state(program.handle().definition(), {}) {}

  std::string difference(std::initializer_list<dynamic::Argument> arguments) {
    return backend.difference_from_fresh(state, arguments);
  }
  const runtime::Prepared& prepare(std::initializer_list<dynamic::Argument> arguments,
                                   std::initializer_list<const dynamic::View*> outputs = {}) {
    return state.prepare(backend, arguments, outputs);
  }
  std::vector<std::string> sources(std::initializer_list<dynamic::Argument> arguments) const {
    std::vector<std::string> found;
    const ir::Call call = state.signature().describe(arguments, std::nullopt);
    for (const codegen::Launch& launch : state.plan(backend.target(), call).launches)
      found.push_back(launch.source);
    return found;
  }

  PlanningBackend backend;
  runtime::ProgramState state;
};

/// Each power of two up to 2^bits is as likely as the next.
std::int64_t draw(std::mt19937_64& engine, int bits) {
  const std::int64_t power = std::int64_t{1} << engine() % bits;
  return power + static_cast<std::int64_t>(engine() % power);
}

auto row_sums() {
  return jit([](Array<float, 2> rows) { return segmented_reduce(rows, add); });
}

TEST_CASE("sizes from a wide range mostly fall in known classes", "[sizes]") {
  constexpr int calls = 300;
  for (const codegen::Target& target : planning_targets()) {
    CAPTURE(codegen::name_of(target));
    std::mt19937_64 engine(target.index());
    Planner rows(row_sums(), target);
    Planner ragged(workloads::ragged_sum(), target);
    Planner softmax(workloads::ragged_softmax(), target);
    Planner keyed(workloads::keyed_sum(), target);
    for (int call = 0; call < calls; ++call) {
      const std::int64_t length = draw(engine, 30);
      const std::int64_t count = draw(engine, 20);
      CAPTURE(length, count);
      const auto segments = dynamic::Segments::unchecked(shaped({count + 1}, Type::i64), length);
      CHECK(rows.difference({shaped({length, 100})}) == "");
      CHECK(ragged.difference({segments, shaped({length})}) == "");
      CHECK(softmax.difference({segments, shaped({length})}) == "");
      CHECK(keyed.difference({shaped({length}, Type::i32), shaped({length}), Literal::of(count)}) ==
            "");
    }
    CHECK(rows.backend.loads() < calls / 10);
    CHECK(ragged.backend.loads() < calls / 10);
    // Its concat has a pass over the unchecked offsets, with classes of its own.
    CHECK(softmax.backend.loads() < calls / 4);
    CHECK(keyed.backend.loads() < calls / 2);
  }
}

TEST_CASE("extents that happen to be equal do not change the kernels", "[sizes]") {
  for (const codegen::Target& target : planning_targets()) {
    Planner two(jit([](Array<float, 1> x, Array<float, 1> y) { return tuple(sum(x), max(y)); }),
                target);
    CHECK(two.sources({shaped({2048}), shaped({2048})}) ==
          two.sources({shaped({2048}), shaped({2032})}));
    Planner both(
        jit([](Array<float, 2> a) { return tuple(segmented_reduce(a, add), reduce(a, add)); }),
        target);
    CHECK(both.sources({shaped({256, 256})}) == both.sources({shaped({272, 256})}));
    Planner gathers(
        jit([](Array<float, 1> x, Array<float, 1> y, Array<int, 1> i) { return sum(x[i] * y[i]); }),
        target);
    const dynamic::View indices = shaped({2048}, Type::i32);
    CHECK(gathers.sources({shaped({50}), shaped({50}), indices}) ==
          gathers.sources({shaped({50}), shaped({60}), indices}));
  }
}

TEST_CASE("extents that must be equal share a pass", "[sizes]") {
  for (const codegen::Target& target : planning_targets()) {
    Planner planner(
        jit([](Array<float, 1> x, Array<float, 1> y) { return tuple(sum(y), sum(x * y)); }),
        target);
    CHECK(planner.sources({shaped({2048}), shaped({2048})}).size() == 1);
  }
}

TEST_CASE("a known class refuses what a first call would", "[sizes]") {
  Planner planner(jit([](Array<float, 2> a, Array<float, 2> b) { return a + b; }),
                  planning_targets().front());
  const auto call = [&](const dynamic::View& a, const dynamic::View& b, const dynamic::View& out) {
    planner.prepare({a, b}, {&out});
  };
  const auto gapped = [](std::int64_t rows, std::int64_t stride) {
    dynamic::View view = shaped({rows, 100});
    view.strides[0] = stride;
    return view;
  };
  call(gapped(30, 200), gapped(30, 200), gapped(30, 200));
  const dynamic::View good = gapped(40, 200);
  CHECK_THROWS_WITH(call(good, gapped(41, 200), good), mentions("40 and 41 disagree"));
  CHECK_THROWS_WITH(call(good, good, gapped(41, 200)), mentions("extents of output 1 disagree"));
  CHECK_THROWS_WITH(call(good, good, gapped(40, 50)), mentions("overlaps itself"));
  CHECK_THROWS_WITH(call(gapped(40, INT64_MAX / 8), good, good), mentions("past any address"));
  CHECK_THROWS_WITH(call(gapped(-4, 200), gapped(-4, 200), gapped(-4, 200)), mentions("negative"));
  call(good, good, good);
  CHECK(planner.backend.loads() == 1);
}

TEST_CASE("a full table drops a plan that is out of use", "[sizes]") {
  // Views of another alignment or constness are never in one class.
  Planner planner(jit([](Array<float, 1> x, Array<float, 1> y, Array<float, 1> z,
                         Array<float, 1> w) { return x + y + z + w; }),
                  planning_targets().front());
  const auto call = [&](int kind, std::int64_t length) {
    std::array<dynamic::View, 4> views;
    for (dynamic::View& view : views) {
      view = shaped({length});
      view.data = static_cast<float*>(view.data) + kind % 4;
      view.writable = kind / 4 % 2 == 0;
      kind /= 8;
    }
    const int loads = planner.backend.loads();
    planner.prepare({views[0], views[1], views[2], views[3]});
    return planner.backend.loads() > loads;
  };
  for (int kind = 0; kind < 1100; ++kind) {
    REQUIRE(call(kind, 100));
    REQUIRE(!call(0, 101 + kind));
  }
  CHECK(planner.state.plan_count() == 1024);
  CHECK(!call(1000, 101));
  CHECK(call(1, 101));
}

TEST_CASE("threads can add classes to one table", "[sizes]") {
  Planner planner(row_sums(), planning_targets().back());
  const auto differences = [&] {
    std::mt19937_64 engine(planner.backend.target().index());
    std::string found;
    for (int call = 0; call < 100; ++call)
      found += planner.difference({shaped({draw(engine, 16), draw(engine, 12)})});
    return found;
  };
  auto other = std::async(std::launch::async, differences);
  CHECK(differences() == "");
  CHECK(other.get() == "");
}

}  // namespace
}  // namespace segfold::test
