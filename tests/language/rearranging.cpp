// `reverse`, `append`, `reshape`, `scatter`, `min_by` and `max_by`, and initial values of bins.
#include <numeric>

#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;
using Rows = sf::Array<int, 2>;

TEST_CASE("reverse, append and reshape move elements, along any axis", "[rearranging]") {
  ON_EACH(devices());
  const auto matrices = sf::jit([](const Rows& xs) {
    return sf::tuple(sf::reverse(xs), sf::reverse(xs, -1), sf::reshape(sf::transpose(xs), -1, 3));
  });
  const auto xs = device.upload({1, 2, 3, 4, 5, 6}, 2, 3);
  check_answers({{4, 5, 6, 1, 2, 3}, {3, 2, 1, 6, 5, 4}, {1, 4, 2, 5, 3, 6}}, matrices, xs);

  const auto joined = sf::jit([](const Rows& a, const Rows& b, const Rows& c) {
    return sf::append(sf::append(a, b), c, 1);
  });
  const auto column = device.upload({-1, -2, -3}, 3, 1);
  check_answers({{1, 2, 3, -1, 4, 5, 6, -2, 7, 8, 9, -3}}, joined, xs,
                device.upload({7, 8, 9}, 1, 3), column);
  CHECK_THROWS_WITH(joined(xs, device.upload({7, 8}, 1, 2), column),
                    mentions("append") && mentions("disagree"));
}

TEST_CASE("they store nothing on the way to a reduction, and keep its order", "[rearranging]") {
  ON_EACH(devices());
  const auto hash = sf::jit(
      [](const Ints& a, const Ints& b) { return hash_in_order(sf::append(sf::reverse(a), b)); });
  for (const auto& [first, second] : {std::pair{0, 1030}, {1030, 0}, {517, 513}}) {
    const auto a = whole_numbers<int>(first, 0, 99, 1);
    const auto b = whole_numbers<int>(second, 0, 99, 2);
    const std::uint32_t expected =
        std::accumulate(b.begin(), b.end(),
                        std::accumulate(a.rbegin(), a.rend(), 0U, append_to_hash), append_to_hash);
    CHECK(hash(device.upload(a), device.upload(b)).item() == expected);
    CHECK(hash.explain(device.upload(a), device.upload(b)).stages.size() == 1);
  }
}

TEST_CASE("a reshape must keep the number of elements", "[rearranging]") {
  const auto reshape = sf::jit(
      [](const Ints& xs, const sf::Scalar<std::int64_t>& a, const sf::Scalar<std::int64_t>& b) {
        return sf::sum(sf::reshape(xs, a, b), sf::axes(0, 1));
      });
  const sf::Device cpu = sf::Device::cpu();
  const auto six = cpu.upload({1, 2, 3, 4, 5, 6});
  CHECK(Reference(reshape, six, 3, 2)[0] == Numbers{21});
  CHECK_THROWS_WITH(reshape(six, 2, 2), mentions("reshape") && mentions("6") && mentions("4"));
  CHECK_THROWS_WITH(reshape(six, -3, -2), mentions("reshape") && mentions("-3"));
  CHECK_THROWS_AS(reshape(cpu.empty<int>(0), 1LL << 32, 1LL << 32), sf::Error);
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::reshape(xs, -1, -1); }),
                    mentions("only one"));
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::reshape(xs, -1, 4); })(six),
                    mentions("reshape"));
}

TEST_CASE("the last of equal indices wins a scatter", "[rearranging]") {
  ON_EACH(devices());
  const auto elements = sf::jit([](const Ints& xs, const Ints& indices, const Ints& values) {
    return sf::tuple(sf::scatter(xs, indices, values), sf::scatter(xs, indices, -1, sf::any_order));
  });
  const auto xs = device.upload({1, 2, 3, 4});
  check_answers({{20, 2, 30, 4}, {-1, 2, -1, 4}}, elements, xs, device.upload({2, 0, 2}),
                device.upload({10, 20, 30}));
  check_answers({{1, 2, 3, 4}}, elements, xs, device.empty<int>(0), device.empty<int>(0));
  for (const int bad : {-1, 4}) {
    CHECK_THROWS_WITH(
        run(device, elements, xs, device.upload({2, bad, 2}), device.upload({1, 2, 3})),
        mentions("out of range"));
  }
  CHECK_THROWS_WITH(elements(xs, device.upload({0}), xs),
                    mentions("scatter") && mentions("disagree"));

  const auto rows = sf::jit([](const Rows& xs, const Ints& indices, const Rows& values) {
    return sf::scatter(xs, indices, values);
  });
  check_answers({{1, 2, 9, 10, 5, 6}}, rows, device.upload({1, 2, 3, 4, 5, 6}, 3, 2),
                device.upload({1, 1}), device.upload({7, 8, 9, 10}, 2, 2));
}

TEST_CASE("min_by and max_by choose as argmin and argmax do", "[rearranging]") {
  ON_EACH(devices());
  const auto best = sf::jit([](sf::Segments runs, const sf::Array<float, 1>& keys, const Ints& xs) {
    return sf::map(sf::split(keys, runs), sf::split(xs, runs), [](auto key, auto x) {
      return sf::tuple(sf::min_by(key, x), sf::max_by(key, sf::tuple(x, key)));
    });
  });
  const float huge = INFINITY;
  check_answers({{2, 0, 6, 8, 10}, {1, 0, 6, 8, 10}, {3, 0, no_number, -0.0, inf}}, best,
                runs_of(device, {4, 0, 3, 2, 2}),
                device.upload({3.F, 1.F, 1.F, 3.F, 0.F, NAN, NAN, -0.F, 0.F, huge, huge}),
                device.upload({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));

  const auto best_row =
      sf::jit([](const sf::Array<bool, 1>& keys, const Rows& xs) { return sf::max_by(keys, xs); });
  check_answers({{3, 4}}, best_row, device.upload({false, true, true}),
                device.upload({1, 2, 3, 4, 5, 6}, 3, 2));
}

TEST_CASE("each bin starts from its initial value, once", "[rearranging]") {
  ON_EACH(devices());
  const auto bins = sf::jit([](const Ints& keys, const Ints& xs, const Ints& start) {
    return sf::tuple(
        sf::reduce_by_index(keys, xs, 3, sf::sum, 100, sf::any_order),
        sf::get<0>(sf::reduce_by_index(keys, sf::tuple(xs, 10), 3, digits, sf::tuple(start, 1))));
  });
  const auto keys = device.upload({2, 0, 2});
  const auto xs = device.upload({1, 2, 3});
  check_answers({{102, 100, 104}, {72, 8, 913}}, bins, keys, xs, device.upload({7, 8, 9}));
  CHECK_THROWS_WITH(bins(keys, xs, device.upload({7, 8})),
                    mentions("reduce_by_index") && mentions("disagree"));
  CHECK_THROWS_WITH(
      sf::jit([](const Ints& all) { return sf::reduce_by_index(all, all, 3, sf::mean, 0); }),
      mentions("takes no initial value"));
}

TEST_CASE("the builder holds the rules that C++ types cannot", "[rearranging]") {
  using sf::dynamic::MathFunction;
  sf::dynamic::Builder b;
  const auto ints = b.parameter(sf::Type::i32, 1);
  const auto rows = b.parameter(sf::Type::i32, 2);
  const auto reals = b.parameter(sf::Type::f32, 1);
  CHECK_THROWS_WITH(b.append(ints, reals), mentions("append") && mentions("f32"));
  CHECK_THROWS_WITH(b.append(ints, rows), mentions("append") && mentions("rank 2"));
  CHECK_THROWS_WITH(b.reverse(ints, 1), mentions("reverse: there is no axis 1"));
  CHECK_THROWS_WITH(b.reshape(ints, {}), mentions("reshape"));
  CHECK_THROWS_WITH(b.filter({reals}, ints), mentions("filter: the mask must be bool"));
  CHECK_THROWS_WITH(b.scatter({rows}, ints, {ints}), mentions("scatter: the values"));
  CHECK_THROWS_WITH(b.scatter({ints}, reals, {ints}), mentions("scatter") && mentions("integers"));
  CHECK_THROWS_WITH(b.min_by(rows, {ints}), mentions("min_by: the keys come first"));
  CHECK_THROWS_WITH(b.lower_bound({ints}, {reals}), mentions("lower_bound takes"));
  CHECK_THROWS_WITH(b.segments_from_lengths(reals), mentions("must be integers"));
  CHECK_THROWS_WITH(b.apply(MathFunction::hypot, {reals}), mentions("hypot takes 2"));
  CHECK_THROWS_WITH(b.apply(MathFunction::hypot, {reals, ints}), mentions("f32 and i32"));
  CHECK_THROWS_WITH(
      b.scan({ints}, b.monoid(sf::dynamic::Primitive::add, {sf::Type::i32}), {b.length(ints)}),
      mentions("scan: the initial value must have the result's types"));
}

TEST_CASE("rows are rearranged inside a map as flat arrays are", "[rearranging]") {
  ON_EACH(devices_for_lowering());
  const auto body = [](const Ints& row) {
    const auto turned = sf::reverse(row);
    return sf::tuple(sf::scatter(row, row % sf::cast<int>(sf::length(row)), turned),
                     sf::get<0>(sf::reduce(sf::tuple(sf::append(turned, row), 10), digits)));
  };
  const auto regular =
      sf::jit([&](const Ints& xs) { return sf::map(sf::reshape(xs, 2, -1), body); });
  const auto ragged = sf::jit([&](const sf::Segments& runs, const Ints& xs) {
    const auto [rows, numbers] = sf::map(sf::split(xs, runs), body);
    return sf::tuple(sf::concat(rows), numbers);
  });
  const auto xs = device.upload({1, 4, 2, 3, 5, 6});
  const Numbers scattered{1, 4, 1, 3, 5, 5};
  check_answers({scattered, {241'142, 653'356}}, regular, xs);
  check_answers({scattered, {241'142, 0, 653'356}}, ragged, runs_of(device, {3, 0, 3}), xs);
}
