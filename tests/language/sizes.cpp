// Views with stride 0 can have any extent. Planning them gives a plan or an error, and so does
// asking for their memory.
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

constexpr std::int64_t most_extent = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t limit = std::int64_t{1} << 52;

/// Whether there is a plan. It must hold no number that has wrapped.
template <class Program, class... Arguments>
bool has_plan(const Program& program, const Arguments&... arguments) {
  sf::Plan plan;
  try {
    plan = program.explain(arguments...);
  } catch (const sf::Error&) {
    return false;
  }
  bool is_sound = plan.temporary_bytes >= 0;
  for (const sf::Plan::Stage& stage : plan.stages) {
    is_sound &= stage.segments > 0 && stage.segment_length >= 0 && stage.scratch_bytes >= 0;
    for (const sf::Plan::Kernel& kernel : stage.kernels) is_sound &= kernel.blocks > 0;
  }
  CHECK(is_sound);
  return true;
}

}  // namespace

TEST_CASE("a view of any extent has a plan or an error", "[sizes]") {
  using Array = sf::Array<float, 2>;
  const auto total = sf::jit([](sf::Array<float, 1> xs) { return sf::sum(xs); });
  const auto rows = sf::jit([](Array m) { return sf::segmented_reduce(m, sf::variance); });
  const auto columns = sf::jit([](Array m) { return sf::reduce(m, sf::argmax); });
  const auto ordered = sf::jit([](Array m) {
    return sf::segmented_reduce(sf::tuple(sf::cast<int>(m), sf::cast<int>(m)), digits);
  });
  const auto softmax = sf::jit(
      [](Array m) { return sf::map(m, [](auto row) { return sf::exp(row - sf::max(row)); }); });
  const auto ragged = sf::jit([](sf::Segments runs, Array m) { return sf::sum(m, runs); });
  const auto keyed = sf::jit([](Array m, sf::Scalar<std::int64_t> bins) {
    return sf::reduce_by_index(sf::iota(sf::length(m)) % bins, m, bins, sf::add);
  });
  const std::int64_t extents[] = {0, 1, 3, 1 << 26, 1LL << 31, 1LL << 42, limit, most_extent};
  for (const sf::Device& device : devices()) {
    const auto repeated = [&](auto... extent) {
      return device.view<float>(nullptr, extent...).with_strides(0 * extent...);
    };
    CHECK(has_plan(total, repeated(limit)));
    CHECK_THROWS_WITH(total.explain(repeated(most_extent)), mentions("limit is 2^52"));
    if (device.is_cpu()) {
      CHECK_THROWS_WITH(keyed.explain(repeated(limit, 1), limit), mentions("address space"));
    }
    const auto offsets = device.upload({0, 1, 2});
    for (const std::int64_t outer : extents) {
      for (const std::int64_t inner : extents) {
        CAPTURE(device, outer, inner);
        const auto matrix = repeated(outer, inner);
        for (const sf::Strategy strategy : strategies) {
          has_plan(rows.with({strategy}), matrix);
          has_plan(columns.with({strategy}), matrix);
          has_plan(ordered.with({strategy}), matrix);
          has_plan(softmax.with({strategy}), matrix);
        }
        has_plan(ragged, device.segments_unchecked(offsets, outer), matrix);
        for (const std::int64_t bins : extents) has_plan(keyed, matrix, bins);
      }
    }
  }
}

TEST_CASE("a huge request for memory is an error", "[sizes]") {
  for (const sf::Device& device : devices()) {
    const auto one = device.upload(1);
    for (const std::int64_t count : {std::int64_t{1} << 55, most_extent}) {
      CAPTURE(device, count);
      const auto ones = device.view(one.data(), count).with_strides(0);
      CHECK_THROWS_WITH(ones.to_vector(), mentions("memory"));
      CHECK_THROWS_WITH(device.segments(ones), mentions("memory"));
      CHECK_THROWS_WITH(device.segments_from_lengths(ones), mentions("memory"));
      const auto [runs, keys] = device.segments_from_sorted_keys(ones);
      CHECK((runs.count() == 1 && runs.element_count() == count));
      CHECK(keys.to_vector() == std::vector{1});
    }
  }
}
