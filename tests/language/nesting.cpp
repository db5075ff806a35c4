// Filters, concats and loops inside and beside each other.
#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;

namespace {

/// The steps to count down to 1 by twos. From an even number, or one below 1, that takes for ever.
auto steps(const sf::Scalar<int>& start) {
  return sf::get<1>(sf::loop(
      sf::tuple(start, 0), [](auto state) { return sf::get<0>(state) != 1; },
      [](auto state) { return sf::tuple(sf::get<0>(state) - 2, sf::get<1>(state) + 1); }));
}

}  // namespace

TEST_CASE("arrays of equal lengths keep their own sources", "[nesting]") {
  ON_EACH(devices());
  const auto xs = device.upload({3, -1, 7, 2, -5, 4});
  const auto concats = sf::jit([](const sf::Segments& s, const sf::Segments& t, const Ints& x) {
    const auto lengths = [&](const sf::Segments& runs) {
      return sf::concat(sf::map(sf::split(x, runs),
                                [](auto row) { return row * 0 + sf::cast<int>(sf::sum(row)); }));
    };
    return lengths(s) * 10 + lengths(t);
  });
  check_answers({{29, 29, 89, 81, 81, 81}}, concats, runs_of(device, {2, 4}),
                runs_of(device, {3, 3}), xs);

  const auto filters = sf::jit([](const Ints& x) {
    const auto y = x[x > 0];
    return y[y < 5] * 10 + x[(x > 0) & (x < 5)];
  });
  check_answers({{33, 22, 44}}, filters, xs);
}

TEST_CASE("a map over some rows of Segments has only those", "[nesting]") {
  ON_EACH(devices_for_lowering());
  const auto runs = runs_of(device, {2, 1, 3});
  const auto xs = device.upload({1, 2, 3, 4, 5, 6});
  const auto some = sf::jit([](const sf::Segments& s, const Ints& x) {
    const auto rows = sf::split(x, s);
    return sf::tuple(sf::concat(sf::map(sf::iota(2), [&](auto i) { return rows[i]; })), rows[2]);
  });
  check_answers({{1, 2, 3}, {4, 5, 6}}, some, runs, xs);

  const auto scaled = sf::jit([](const sf::Segments& s, const Ints& x) {
    return sf::concat(sf::map(sf::split(x, s), x[x > 4], [](auto row, auto y) { return row * y; }));
  });
  CHECK_THROWS_WITH(run(device, scaled, runs, xs), mentions("out of range") || mentions("length"));
}

TEST_CASE("the fault of a mask reaches an element of its filter", "[nesting]") {
  ON_EACH(devices());
  const auto first = sf::jit([](const Ints& x, const Ints& at) { return x[x[at] > 0][0]; });
  CHECK_THROWS_WITH(run(device, first, device.upload({1, 2}), device.upload({0, 2})),
                    mentions("out of range"));
}

TEST_CASE("nothing is stored past a capacity", "[nesting]") {
  ON_EACH(devices());
  const auto twice =
      sf::jit([](const Ints& x) { return sf::append(x[x > 0], x) + sf::append(x[x > 0], x); });
  auto memory = device.upload(std::vector<int>(8, -7));
  const auto room = device.view(memory.data(), 3);
  CHECK_THROWS(run(device, twice.into(room), device.upload({1, -1, 2})));
  const std::vector<int> after = memory.to_vector();
  CHECK(std::vector(after.begin() + 3, after.end()) == std::vector(5, -7));
}

TEST_CASE("a loop takes no step in a lane that has ended, or under half of a condition",
          "[nesting]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const Ints& x) {
    const auto down = sf::map(x, [](auto k) {
      return sf::sum(sf::map(sf::iota(sf::maximum(k, 0)),
                             [&](auto j) { return steps(2 * (k - sf::cast<int>(j)) - 1); }));
    });
    const auto pairs = sf::map(x, [&](auto a) {
      return sf::sum(sf::map(x, [&](auto b) { return sf::select(a > 0 && b > 0, steps(a), 0); }));
    });
    const auto nested = sf::map(x, sf::reverse(x), [](auto start, auto limit) {
      return sf::loop(
          start, [&](auto s) { return s > sf::maximum(limit, 0); },
          [](auto s) { return s - 2 * steps(s) - 1; });
    });
    return sf::tuple(down, pairs, nested);
  });
  check_answers({{10, 0, 0, 3}, {6, 0, 0, 3}, {0, 0, 0, 3}}, program, device.upload({5, 0, 1, 3}));
}

TEST_CASE("a short row beside a long one reads nothing past its end", "[nesting]") {
  ON_EACH(devices());
  // The last row ends the array, so running on for as long as the first does would leave it.
  constexpr int length = 3'000'000;
  const auto picked = sf::jit([](const sf::Segments& s, const Ints& x, const Ints& at) {
    return sf::map(at, [&](auto i) { return sf::sum(sf::split(x, s)[i]); });
  });
  const int count = device.handle().is_cpu() ? length : 3000;
  CHECK(picked(runs_of(device, {count, 1}), device.upload(std::vector(count + 1, 1)),
               device.upload({0, 1}))
            .to_vector() == std::vector<std::int64_t>{count, 1});
}

TEST_CASE("filtered rows are joined in one pass, unless they depend on their row", "[nesting]") {
  ON_EACH(devices_for_lowering());
  const auto joined = [](auto of_row) {
    return sf::jit([=](const sf::Segments& s, const Ints& x) {
      return sf::concat(sf::map(sf::split(x, s), of_row));
    });
  };
  const auto plain = joined([](auto row) { return row[row > 0] * 2; });
  const auto scaled = joined([](auto row) { return row[row > 0] * sf::max(row); });
  const auto xs = device.upload({9, 3, -1, 7, 2, -5, 4, 9});
  const auto offsets = device.upload({1, 4, 4, 7});
  for (const sf::Segments& runs :
       {device.segments(offsets), device.segments_unchecked(offsets, 8)}) {
    check_answers({{6, 14, 4, 8}}, plain, runs, xs);
    check_answers({{21, 49, 8, 16}}, scaled, runs, xs);
    CHECK(plain.explain(runs, xs).stages.size() == 1);
  }
}

TEST_CASE("a scan within rows that an index picks is stored once", "[nesting]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Segments& s, const Ints& x, const Ints& at) {
    return sf::map(sf::split(x, s)[at],
                   [](auto row) { return sf::sum(sf::reverse(sf::scan(row, sf::add)) * row); });
  });
  const auto runs = runs_of(device, {2, 0, 3});
  const auto xs = device.upload({1, 2, 3, 4, 5});
  const auto at = device.upload({2, 0, 2, 1});
  check_answers({{79, 5, 79, 0}}, program, runs, xs, at);
  CHECK(program.explain(runs, xs, at).stages[0].strategy == sf::Strategy::ragged);
}
