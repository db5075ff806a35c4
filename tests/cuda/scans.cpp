// The edges of scans that only the CUDA kernels have.
#include <algorithm>

#include "src/simulator/simulator.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

const auto hashes = [](const auto& xs) { return get<0>(scan(hash_terms(xs), digits)); };

auto row_hashes() {
  return jit([](Array<int, 2> xs) { return map(xs, hashes); });
}

auto column_hashes() {
  return jit([](Array<int, 2> xs) { return hashes(xs); });
}

template <int rank>
auto ragged_hashes() {
  return jit(
      [](Segments rows, Array<int, rank> xs) { return concat(map(split(xs, rows), hashes)); });
}

/// Of the columns of each segment. The interpreter would take much longer than the kernels.
std::vector<std::uint32_t> expected_hashes(const std::vector<int>& xs,
                                           const std::vector<int>& offsets, int width = 1) {
  std::vector<std::uint32_t> running(xs.size());
  for (std::size_t segment = 0; segment + 1 < offsets.size(); ++segment) {
    const int first = offsets[segment] * width;
    for (int i = first; i < offsets[segment + 1] * width; ++i)
      running[i] = append_to_hash(i - width < first ? 0 : running[i - width], xs[i]);
  }
  return running;
}

/// Under several schedules, after checking that the plan has this many partitions.
void check_hashes(const auto& program, const char* partitions,
                  const std::vector<std::uint32_t>& expected, const auto&... arguments) {
  if (gpu() == tiny_card())
    CHECK_THAT(first_stage(program, arguments...).reason, mentions(partitions));
  under_several_schedules(gpu(), [&] { CHECK((program(arguments...).to_vector() == expected)); });
}

TEST_CASE("blocks look back in order through every level of their tree", "[scans][sanitizer]") {
  constexpr int length = 33 * 4096 + 1;
  const auto xs = whole_numbers<int>(length, 0, 99);
  check_hashes(row_hashes().with(finest), "34 blocks", expected_hashes(xs, {0, length}),
               gpu().upload(xs, 1, length));

  // Staged, with a warp for each column; with 4 lanes for each; and with 2.
  for (const auto& [rows, width, blocks] :
       {std::tuple(8'500, 3, "34 blocks"), {1'200, 33, "11 blocks"}, {2'100, 65, "44 blocks"}}) {
    CAPTURE(width);
    const auto matrix = whole_numbers<int>(rows * width, 0, 99);
    check_hashes(column_hashes().with(finest), blocks, expected_hashes(matrix, {0, rows}, width),
                 gpu().upload(matrix, rows, width));
  }
}

TEST_CASE("a ragged scan looks back only as far as its segment goes", "[scans][sanitizer]") {
  // Segments start within a node, on its edge and beside it, after empty ones and for many nodes.
  const std::vector<int> lengths{5, 500, 0, 0, 503, 1, 15'000, 0, 33'000, 507, 508, 509, 2};
  const auto offsets = offsets_of(lengths);
  const auto xs = whole_numbers<int>(offsets.back(), 0, 99);
  check_hashes(ragged_hashes<1>().with(finest), "100 partitions", expected_hashes(xs, offsets),
               gpu().segments(gpu().upload(offsets)), gpu().upload(xs));

  const auto row_offsets = offsets_of({5, 10, 0, 120, 1'500, 0, 15, 16, 700});
  const auto rows = whole_numbers<int>(row_offsets.back() * 3, 0, 99);
  check_hashes(ragged_hashes<2>().with(finest), "149 partitions",
               expected_hashes(rows, row_offsets, 3), gpu().segments(gpu().upload(row_offsets)),
               gpu().upload(rows, row_offsets.back(), 3));
}

TEST_CASE("a staged matrix is scanned at any address, to its last row", "[scans]") {
  check_shapes<int>(gpu(), column_hashes().with(finest),
                    {{1, 3}, {254, 3, 1}, {255, 3, 2}, {256, 3, 3}, {600, 2, 1}, {109, 7}});
}

TEST_CASE("a scan over garbage offsets ends, and touches nothing out of bounds", "[scans]") {
  const auto program = jit([](Segments rows, Array<int, 1> xs, Array<int, 2> matrix) {
                         const auto most = [](auto row) { return max(scan(row, add)); };
                         return tuple(map(split(xs, rows), most), map(split(matrix, rows), most));
                       }).with(finest);
  constexpr int size = 3'000;
  const Guarded ones(gpu(), std::vector<int>(3 * size, 1));
  for (int seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const int reach = std::array{size, size + 9, 1 << 30}[seed % 3];
    auto garbage = whole_numbers<int>(seed % 2 == 0 ? 9 : 700, -reach / 8, reach, seed);
    if (seed >= 3) std::sort(garbage.begin(), garbage.end() - 3);
    garbage.front() = 0;
    garbage.back() = size;
    const Guarded offsets(gpu(), garbage);
    const auto [flat, columns] = program(gpu().segments_unchecked(offsets.view(), size),
                                         ones.view(size), ones.view(size, 3));
    for (const auto& counts : {flat.to_vector(), columns.to_vector()})
      CHECK(std::ranges::max(counts) <= size);
  }
}

TEST_CASE("a long scan reads and writes each sector about once", "[scans]") {
  const Device card = tiny_card();
  const auto xs = card.upload(whole_numbers<int>(3 << 14, -9, 10));
  const Segments rows = card.segments(card.upload({0, 9, 30'000, 3 << 14}));
  const auto excess = [&](const auto& program, const auto&... arguments) {
    const auto traffic = simulator::measure_traffic([&] { program(arguments...).to_vector(); });
    return double(traffic.sectors_touched) / double(traffic.sectors_needed);
  };
  CHECK(excess(row_hashes(), card.view(xs.data(), 1, xs.size())) < 1.1);
  CHECK(excess(column_hashes(), card.view(xs.data(), xs.size() / 3, 3)) < 1.1);
  CHECK(excess(ragged_hashes<1>(), rows, xs) < 1.25);
  // Each of a filter's stores is to a short range, which it shares with one other.
  CHECK(excess(jit([](Array<int, 1> all) { return all[all > 0]; }), xs) < 1.5);
}

TEST_CASE("rows may be scanned as columns, and a scan ignores an atomic finish", "[scans]") {
  const auto xs = gpu().upload(whole_numbers<int>(2 * 300, 0, 99), 2, 300);
  const auto columns = row_hashes().with({.strategy = Strategy::columns, .finish = Finish::atomic});
  CHECK(first_stage(columns, xs).strategy == Strategy::columns);
  CHECK(difference(columns, xs) == "");
}

}  // namespace
}  // namespace segfold::test
