// `filter`, and the other ways in which a size comes to depend on data.
#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;

TEST_CASE("a filter keeps elements, rows or columns in order", "[filters]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Array<int, 2>& xs, const sf::Array<bool, 1>& mask) {
    return sf::tuple(xs[0][mask], xs[mask], sf::filter(xs, mask, 1));
  });
  const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, 3);
  const auto bytes = device.upload(std::vector<std::uint8_t>{2, 0, 128});
  const auto mask = device.view(reinterpret_cast<const bool*>(bytes.data()), 3);
  check_answers({{1, 3}, {1, 2, 3, 7, 8, 9}, {1, 3, 4, 6, 7, 9}}, program, xs, mask);
  check_answers({{}, {}, {}}, program, xs, device.upload({false, false, false}));
  CHECK_THROWS_WITH(program(xs, device.upload({true, true})),
                    mentions("filter") && mentions("disagree"));
}

TEST_CASE("dropped elements raise nothing, in gathers and keys", "[filters]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const Ints& keys, const Ints& table) {
    const auto known = keys >= 0;
    return sf::tuple(sf::reduce_by_index(keys[known], 1, 2, sf::add), sf::sum(table[keys][known]));
  });
  const auto table = device.upload({10, 200});
  const auto keys = device.upload({0, -1, 1, 1});
  check_answers({{1, 2}, {410}}, program, keys, table);
  CHECK(program.explain(keys, table).stages.size() <= 2);
  CHECK_THROWS_WITH(run(device, program, device.upload({0, -1, 2, 1}), table),
                    mentions("out of range"));
}

TEST_CASE("indices and lengths count the kept elements", "[filters]") {
  ON_EACH(devices_for_lowering());
  const auto describe = [](const auto& xs) {
    const auto kept = xs[xs > 0];
    return sf::tuple(sf::length(kept), sf::argmax(kept),
                     sf::select(sf::length(kept) > 1, kept[1], 0),
                     sf::max(sf::scan(kept, sf::sum) * sf::iota(sf::length(kept))) > 10);
  };
  const auto xs = device.upload({-1, 2, -3, 4, 0, 0, 5, 0});
  check_answers({{3}, {2}, {4}, {1}}, sf::jit([&](const Ints& all) { return describe(all); }), xs);
  check_answers({{2, 1}, {1, 0}, {4, 0}, {0, 0}},
                sf::jit([&](const Ints& all) { return sf::map(sf::reshape(all, 2, 4), describe); }),
                xs);
  check_answers({{0, 0, 3}, {-1, -1, 2}, {0, 0, 4}, {0, 0, 1}},
                sf::jit([&](const sf::Segments& runs, const Ints& all) {
                  return sf::map(sf::split(all, runs), describe);
                }),
                runs_of(device, {1, 0, 7}), xs);
}

TEST_CASE("lengths from data that disagree raise an error", "[filters]") {
  ON_EACH(devices());
  const auto pairs = sf::jit([](const Ints& xs) { return sf::sum(xs[xs > 0] * xs[xs < 0]); });
  check_answers({{-11}}, pairs, device.upload({1, 2, -3, -4}));
  CHECK_THROWS_AS(run(device, pairs, device.upload({1, 2, 3, -4})), sf::Error);
  CHECK_THROWS_AS(run(device, pairs, device.upload({1, -2, -3, -4})), sf::Error);

  const auto stacked = sf::jit(
      [](const Ints& xs) { return sf::sum(sf::stack(xs[xs > 0], xs[xs < 0]), sf::axes(1)); });
  check_answers({{3, -7}}, stacked, device.upload({1, 2, -3, -4}));
  CHECK_THROWS_AS(run(device, stacked, device.upload({1, -2, -3, -4})), sf::Error);

  const auto in_runs = sf::jit([](const sf::Segments& runs, const Ints& xs) {
    return sf::sum(sf::tuple(xs[xs > 0], xs[xs < 0]), runs);
  });
  CHECK_THROWS_AS(Reference(in_runs, runs_of(device, {1}), device.upload({1, -2, -3})), sf::Error);
}

TEST_CASE("the number of bins may depend on data", "[filters]") {
  ON_EACH(devices());
  const auto counts = sf::jit(
      [](const Ints& keys) { return sf::reduce_by_index(keys, 1, sf::max(keys) + 1, sf::add); });
  check_answers({{1, 0, 0, 2}}, counts, device.upload({3, 0, 3}));
  check_answers({{}}, counts, device.empty<int>(0));
}

TEST_CASE("rows of any lengths can be made, split and joined", "[filters]") {
  ON_EACH(devices_for_lowering());
  const auto ranges =
      sf::jit([](const Ints& counts) { return sf::concat(sf::map(counts, sf::iota)); });
  check_answers({{0, 1, 0, 1, 2}}, ranges, device.upload({2, 0, 3}));
  CHECK_THROWS_AS(run(device, ranges, device.upload({2, -1, 3})), sf::Error);

  const auto sums = sf::jit([](const Ints& lengths, const Ints& xs) {
    return sf::sum(xs, sf::segments_from_lengths(lengths));
  });
  const auto xs = device.upload({1, 2, 3, 4, 5, 6});
  check_answers({{3, 0, 12}}, sums, device.upload({2, 0, 3}), xs);
  CHECK_THROWS_AS(run(device, sums, device.upload({2, 0, 5}), xs), sf::Error);
  CHECK_THROWS_AS(run(device, sums, device.upload({2, -1, 3}), xs), sf::Error);

  const auto nested =
      sf::jit([](const sf::Segments& events, const sf::Segments& tracks, const Ints& hits) {
        return sf::map(sf::split(sf::split(hits, tracks), events), [](auto event) {
          return sf::max(sf::map(event, [](auto track) { return sf::reduce(track, sf::add); }));
        });
      });
  check_answers({{3, INT32_MIN, 12}}, nested, runs_of(device, {2, 0, 2}),
                runs_of(device, {2, 0, 3, 1}), xs);
}

TEST_CASE("ragged rows can be filtered, reversed and appended whole", "[filters]") {
  ON_EACH(devices_for_lowering());
  const auto program = sf::jit([](const sf::Segments& runs, const Ints& xs) {
    const auto rows = sf::split(xs, runs);
    const auto is_long = sf::map(rows, [](auto row) { return sf::length(row) > 1; });
    return sf::concat(sf::append(rows[is_long], sf::reverse(rows)));
  });
  check_answers({{2, 3, 4, 2, 3, 1}}, program, runs_of(device, {1, 2, 0, 1}),
                device.upload({1, 2, 3, 4}));
}
