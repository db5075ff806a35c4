// `loop`, and binary search.
#include <algorithm>

#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;

namespace {

/// The steps from `start` along `next` to a negative number, which is no index.
auto chain_length(const Ints& next, const sf::Scalar<int>& start) {
  return sf::get<1>(sf::loop(
      sf::tuple(start, 0), [](auto state) { return sf::get<0>(state) >= 0; },
      [&](auto state) {
        auto [at, steps] = state;
        return sf::tuple(next[at], steps + 1);
      }));
}

}  // namespace

TEST_CASE("lanes leave a loop independently, and then read nothing", "[loops]") {
  ON_EACH(devices());
  const auto walk = sf::jit([](const Ints& next, const Ints& starts) {
    return sf::map(starts, [&](auto start) { return chain_length(next, start); });
  });
  std::vector<int> next(40);
  std::ranges::generate(next, [at = -1]() mutable { return at++; });
  std::vector<int> starts = whole_numbers<int>(1029, -1, 39);
  std::vector<int> expected = starts;
  for (int& steps : expected) ++steps;
  CHECK(walk(device.upload(next), device.upload(starts)).to_vector() == expected);

  starts[517] = 40;
  CHECK_THROWS_WITH(run(device, walk, device.upload(next), device.upload(starts)),
                    mentions("out of range"));
}

TEST_CASE("a loop that is not needed takes no step", "[loops]") {
  ON_EACH(devices());
  // From 0 the chain never ends.
  const auto next = device.upload({0, -1, 1});
  const auto walk = sf::jit([](const Ints& links, const sf::Segments& runs, const Ints& starts) {
    const auto steps = sf::map(starts, [&](auto start) { return chain_length(links, start); });
    return sf::tuple(sf::select(starts == 0, -1, steps),
                     sf::map(sf::split(steps, runs), sf::split(starts, runs),
                             [](auto row, auto from) { return sf::sum(row[from != 0]); }));
  });
  check_answers({{2, -1, 1, -1}, {3, 0}}, walk, next, runs_of(device, {3, 1}),
                device.upload({2, 0, 1, 0}));
}

TEST_CASE("a loop may reduce, alone or for each row", "[loops]") {
  ON_EACH(devices());
  // The least whole number that no more than two elements exceed.
  const auto threshold = [](const auto& xs) {
    return sf::loop(
        0, [&](auto bar) { return sf::sum(xs > bar) > 2; }, [](auto bar) { return bar + 1; });
  };
  const auto program = sf::jit([&](const sf::Segments& runs, const Ints& xs) {
    return sf::tuple(threshold(xs), sf::map(sf::reshape(xs, 2, -1), threshold),
                     sf::map(sf::split(xs, runs), threshold));
  });
  check_answers({{6}, {3, 5}, {0, 6, 0}}, program, runs_of(device, {1, 7, 0}),
                device.upload({1, 9, 3, 4, 5, 2, 8, 6}));
}

TEST_CASE("what a loop changes must be in its state", "[loops]") {
  const auto carries = [](const sf::Scalar<int>& limit) {
    sf::Scalar<int> total;
    sf::loop(
        0, [&](auto i) { return i < limit; }, [&](auto i) { return total += i; });
    return total;
  };
  CHECK_THROWS_WITH(sf::jit(carries), mentions("belongs in its state"));
  const auto widens = [](const Ints& xs) {
    return sf::loop(
        0, [](auto i) { return i < 3; }, [&](auto i) { return xs + i; });
  };
  CHECK_THROWS_WITH(sf::jit(widens), mentions("loop: its body returns an array"));
}

TEST_CASE("searches follow the order of sorting", "[loops]") {
  ON_EACH(devices());
  const auto bounds = sf::jit([](const sf::Array<float, 1>& sorted, const sf::Array<float, 1>& xs) {
    return sf::tuple(sf::lower_bound(sorted, xs), sf::upper_bound(sorted, xs));
  });
  const float huge = INFINITY;
  const auto xs = device.upload({-huge, 0.F, 1.F, huge, -NAN});
  check_answers({{0, 1, 3, 4, 5}, {0, 3, 3, 5, 7}}, bounds,
                device.upload({-1.F, 0.F, -0.F, 2.F, huge, NAN, -NAN}), xs);
  check_answers({{0, 0, 0, 0, 0}}, bounds, device.empty<float>(0), xs);

  std::vector<float> table = whole_numbers<float>(1000, 0, 300);
  const auto sought = whole_numbers<float>(517, -1, 301);
  const auto places = [&] {
    return std::get<0>(bounds(device.upload(table), device.upload(sought))).to_vector();
  };
  CHECK(std::ranges::all_of(places(),
                            [](std::int64_t place) { return place >= 0 && place <= 1000; }));
  std::ranges::sort(table);
  std::vector<std::int64_t> expected;
  expected.reserve(sought.size());
  for (const float x : sought)
    expected.push_back(std::ranges::lower_bound(table, x) - table.begin());
  CHECK(places() == expected);
}

TEST_CASE("tuples are searched lexicographically, in each ragged row", "[loops]") {
  ON_EACH(devices());
  const auto find = sf::jit([](const sf::Segments& runs, const Ints& major, const Ints& minor) {
    return sf::map(sf::split(sf::tuple(major, minor), runs),
                   [](auto row) { return sf::upper_bound(row, sf::tuple(2, 5)); });
  });
  check_answers({{3, 0, 0}}, find, runs_of(device, {5, 0, 1}), device.upload({1, 2, 2, 2, 3, 3}),
                device.upload({9, 4, 5, 6, 0, 0}));
}
