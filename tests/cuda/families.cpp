// One small call of every kernel family, each with several blocks. On a host with a card,
// compute-sanitizer runs the tests that are tagged [sanitizer].
#include <algorithm>

#include "codegen/embedded.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/planning.hpp"

namespace segfold::test {
namespace {

constexpr int count = 9000;

auto numbers(int high, auto... extents) {
  return gpu().upload(whole_numbers<std::uint32_t>((extents * ...), 0, high), extents...);
}

// Each of these calls `visit(kernel, program, arguments...)`, with the kernel that ends the plan.

void regular_calls(auto visit) {
  const auto rows = jit([](Array<std::uint32_t, 2> xs) { return hash_in_order(xs, axes(1)); });
  visit("many_segment", rows, numbers(99, 700, 5));
  visit("small_segment", rows, numbers(99, 9, 3001));
  visit("large_segment", rows, numbers(99, 2, 40'001));
  visit("large_segment", jit([](Array<std::uint32_t, 1> xs) { return reduce(xs, add); }),
        numbers(99, 40'001));
  const auto huge_state = jit([](Array<std::uint32_t, 1> xs) {
    std::array<Array<std::uint64_t, 1>, 130> terms;
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = cast<std::uint64_t>(xs) ^ i;
    return sum(stack(reduce(terms, add)));
  });
  visit("large_segment", huge_state, numbers(99, 3001));
  visit("columns", jit([](Array<std::uint32_t, 2> xs) { return hash_in_order(xs, axes(0)); }),
        numbers(99, 600, 36));
  visit("elementwise", jit([](Array<std::uint32_t, 1> xs) { return xs * 3U; }), numbers(99, count));
}

void ragged_calls(auto visit) {
  std::vector<int> offsets = whole_numbers<int>(300, 0, count / 4);
  offsets.push_back(count);
  std::ranges::sort(offsets);
  const Segments segments = gpu().segments(gpu().upload(offsets));
  visit("ragged", jit([](Segments rows, Array<std::uint32_t, 1> xs) { return argmax(xs, rows); }),
        segments, numbers(99, count));
  const auto centred = jit([](Segments rows, Array<std::uint32_t, 1> xs) {
    return concat(map(split(xs, rows), [](auto row) { return row - min(row); }));
  });
  const auto short_rows = gpu().upload(offsets_of(whole_numbers<int>(300, 15, 30)));
  visit("ragged_short", centred, gpu().segments(short_rows), numbers(99, count));
  visit("ragged_rows", jit([](Segments rows, Array<std::uint32_t, 2> xs) { return max(xs, rows); }),
        segments, numbers(99, count, 5));
}

template <int Rank>
auto keyed(auto operation) {
  return jit([=](Array<std::uint32_t, 1> keys, Array<std::uint32_t, Rank> xs,
                 Scalar<std::int64_t> bins) { return reduce_by_index(keys, xs, bins, operation); });
}

void keyed_calls(auto visit) {
  const auto call = [&](const char* kernel, const auto& program, int bins, auto... width) {
    visit(kernel, program, numbers(bins - 1, count), numbers(99, count, width...),
          std::int64_t{bins});
  };
  call("keyed_atomic", keyed<1>(add), 256);
  call("keyed_atomic", keyed<1>(add), 1 << 15);
  call("keyed_private", keyed<1>(argmax), 100);
  call("sorted", keyed<1>(argmax), 5000);
  call("sorted_rows", keyed<2>(argmax), 1000, 9);
}

void sort_calls(auto visit) {
  const auto sorted = jit([](Array<std::uint32_t, 2> xs) { return sort(xs, axes(1)); });
  visit("sort_threads", sorted, numbers(99, 700, 5));
  visit("sort_lanes", sorted, numbers(99, 90, 100));
  visit("sort_merge", sorted, numbers(99, 3, 3001));
  visit("radix_sort", sorted, numbers(99, 1, count));
  visit("sort_top", jit([](Array<std::uint32_t, 2> xs) { return top_k(xs, 3, axes(1)); }),
        numbers(99, 90, 100));
}

const auto check_call = [](const std::string& kernel, const auto& program, const auto&... inputs) {
  CAPTURE(kernel);
  CHECK(program.explain(inputs...).stages.at(0).kernels.back().name == "segfold_" + kernel);
  CHECK(difference(program, inputs...) == "");
};

TEST_CASE("every regular kernel runs", "[sanitizer]") { regular_calls(check_call); }
TEST_CASE("every ragged kernel runs", "[sanitizer]") { ragged_calls(check_call); }
TEST_CASE("every keyed kernel runs", "[sanitizer]") { keyed_calls(check_call); }
TEST_CASE("every sorting kernel runs", "[sanitizer]") { sort_calls(check_call); }

TEST_CASE("every kernel that makes segments runs", "[sanitizer]") {
  std::vector<int> keys(count);
  for (int i = 0; i < count; ++i) keys[i] = i / 3;
  const auto sorted = gpu().upload(keys);
  CHECK(gpu().segments(sorted).element_count() == count / 3 - 1);
  CHECK(gpu().segments_from_lengths(sorted).element_count() == count * (count / 3 - 1) / 2);
  CHECK(gpu().segments_from_sorted_keys(sorted).segments.count() == count / 3);
}

TEST_CASE("the calls for compute-sanitizer reach every file of kernels") {
  std::string sources;
  const auto collect = [&](const std::string&, const auto& program, const auto&... inputs) {
    for (const codegen::Launch& launch : plan_on(codegen::Gpu{}, program, inputs...).launches)
      sources += launch.source;
  };
  regular_calls(collect);
  ragged_calls(collect);
  keyed_calls(collect);
  sort_calls(collect);

  // A file that no other includes holds a kernel, and a launch must include it.
  for (const codegen::EmbeddedFile& file : codegen::embedded_files()) sources += file.text;
  for (const codegen::EmbeddedFile& file : codegen::embedded_files()) {
    if (!file.path.ends_with(".cuh")) continue;
    CAPTURE(file.path);
    const bool reached = sources.find("#include \"" + std::string(file.path)) != std::string::npos;
    CHECK(reached);
  }
}

}  // namespace
}  // namespace segfold::test
