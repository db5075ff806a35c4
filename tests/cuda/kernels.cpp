// Paths that only the CUDA kernels have.
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

template <int Rank>
auto ragged_hashes() {
  return jit([](Segments rows, Array<unsigned, Rank> x) {
    return get<0>(segmented_reduce(hash_terms(x), rows, digits));
  });
}

template <class T>
auto keyed_with(auto operation) {
  return jit([=](Array<int, 1> keys, Array<T, 1> values, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, values, bins, operation);
  });
}

TEST_CASE("Carries pass in order through a tree of three levels") {
  const Device card = gpu() == tiny_card() ? Device::simulator() : gpu();
  const Segments rows = card.segments(card.upload({0, 5, 700, 19000, 19000, 19003, 20000}));
  const auto program = ragged_hashes<2>().with(finest);
  for (const int width : {5, 8}) {
    CAPTURE(width);
    const auto x = card.upload(whole_numbers<unsigned>(20000 * width, 0, 30), 20000, width);
    CHECK_THAT(program.explain(rows, x).stages[0].reason, mentions("1251 partitions"));
    CHECK(difference(program, rows, x) == "");
  }

  const Segments long_rows = card.segments(card.upload({0, 5, 30000, 39000, 40000}));
  const auto values = card.upload(whole_numbers<unsigned>(40000, 0, 30));
  CHECK(difference(ragged_hashes<1>().with(finest), long_rows, values) == "");
}

TEST_CASE("The finish and the grain of a keyed reduction can be forced") {
  constexpr std::int64_t bins = 256;
  const auto check_path = [&](const std::string& kernel, Options options) {
    const auto products = keyed_with<unsigned>(multiply).with(options);
    for (const auto& [name, set] : key_sets(2000, bins)) {
      CAPTURE(kernel, name);
      const auto keys = gpu().upload(set);
      const auto values = gpu().upload(whole_numbers<unsigned>(keys.size(), 0, 30));
      if (!set.empty()) CHECK(last_kernel(first_stage(products, keys, values, bins)) == kernel);
      CHECK(difference(products, keys, values, bins) == "");
    }
  };
  check_path("keyed_private", finest);
  check_path("keyed_atomic", {.finish = Finish::atomic, .grain = 2});

  const auto keys = gpu().upload({1, 0});
  const auto tree = keyed_with<int>(add).with({.finish = Finish::tree});
  CHECK(last_kernel(first_stage(tree, keys, keys, bins)) == "keyed_private");
  const auto floats = keyed_with<float>(add).with({.finish = Finish::atomic});
  CHECK_THROWS_WITH(floats(keys, gpu().upload({1.0F, 2.0F}), bins), mentions("exact"));
}

}  // namespace
}  // namespace segfold::test
