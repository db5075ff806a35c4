// What an H100 would run on large inputs, and how that compiles.
#include <set>

#include "bench/workloads/ragged.hpp"
#include "src/simulator/cubin.hpp"
#include "src/toolchain.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/planning.hpp"

namespace segfold::test {
namespace {

constexpr std::int64_t large = std::int64_t{1} << 28;

auto plan_for(const auto& program, const auto&... arguments) {
  return plan_on(codegen::Gpu{}, program, arguments...);
}

/// A shape to plan for, with no memory behind it.
template <class T>
auto shaped(auto... extents) {
  static const auto anchor = tiny_card().empty<T>(1);
  return tiny_card().view(anchor.data(), extents...);
}

Segments one_segment(int length) { return tiny_card().segments(tiny_card().upload({0, length})); }

void check_never_spills(const codegen::Executable& executable,
                        const std::vector<int>& architectures) {
  std::set<std::string> seen;
  for (const codegen::Launch& launch : executable.launches) {
    if (!seen.insert(launch.source).second) continue;
    for (const int architecture : architectures) {
      CAPTURE(launch.entry, architecture);
      const std::string cubin = runtime::compile_cubin(launch.source, architecture);
      CHECK(simulator::read_kernel_facts(cubin, launch.entry).value().local_bytes == 0);
    }
  }
}

TEST_CASE(
    "The published operators never spill, and their scratch memory does not grow with elements",
    "[assembler]") {
  const auto check = [](const auto& program, const auto& values) {
    const codegen::Executable executable = plan_for(program, one_segment(large), values);
    CAPTURE(program.text());
    CHECK(executable.launches.size() == 1);
    CHECK(executable.launches[0].blocks >= codegen::Gpu{}.multiprocessors);
    CHECK(executable.scratch_bytes + executable.counter_bytes < 2 << 20);
    check_never_spills(executable, {80, 90, 100});
  };
  check(jit([](Segments rows, Array<float, 1> x) { return sum(x, rows); }), shaped<float>(large));
  check(jit([](Segments rows, Array<float, 1> x) { return argmax(x, rows); }),
        shaped<float>(large));
  check(workloads::ragged_mss(), shaped<int>(large));
}

TEST_CASE("The other ragged and keyed kernels never spill", "[assembler]") {
  const std::vector<int> architectures = runs_long() ? std::vector{80, 90, 100} : std::vector{90};
  const auto softmax = workloads::ragged_softmax();
  check_never_spills(plan_for(softmax, one_segment(large), shaped<float>(large)), architectures);

  const auto row_sum = jit([](Segments rows, Array<float, 2> x) { return sum(x, rows); });
  const codegen::Executable rows = plan_for(row_sum, one_segment(large), shaped<float>(large, 48));
  CHECK_THAT(rows.plan.stages[0].reason, mentions("12 threads"));
  CHECK(rows.scratch_bytes < 32 << 20);
  check_never_spills(rows, architectures);

  const auto sums = jit([](Array<int, 1> keys, Array<float, 1> x, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, x, bins, add);
  });
  const auto counts = jit([](Array<int, 1> keys, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, 1, bins, add);
  });
  for (const std::int64_t bins : {256, 1 << 22}) {
    check_never_spills(plan_for(sums, shaped<int>(large), shaped<float>(large), bins),
                       architectures);
    check_never_spills(plan_for(counts, shaped<int>(large), bins), architectures);
  }
}

}  // namespace
}  // namespace segfold::test
