// `sort`, `top_k`, quantiles and groups: their rules, and the places where they may stand.
#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;
using Floats = sf::Array<float, 1>;

namespace {

int stages_that_sort(const sf::Plan& plan) {
  return int(std::ranges::count(plan.stages, sf::Strategy::sort, &sf::Plan::Stage::strategy));
}

}  // namespace

TEST_CASE("sorts are stable both ways, with equal zeros and NaN greatest", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const Floats& xs, const sf::Scalar<int>& k) {
    return sf::tuple(sf::sort(xs), sf::argsort(xs), sf::argsort(xs, sf::descending),
                     sf::top_k(xs, k));
  });
  const auto xs = device.upload({0.F, -NAN, -0.F, 2.F, 0.F, NAN, -INFINITY, 2.F});
  check_answers({{-inf, 0, -0.L, 0, 2, 2, no_number, no_number},
                 {6, 0, 2, 4, 3, 7, 1, 5},
                 {1, 5, 3, 7, 0, 2, 4, 6},
                 {no_number, no_number, 2},
                 {1, 5, 3}},
                program, xs, 3);
  for (const int k : {0, 8, 100}) CHECK(difference(program, xs, k) == "");
  CHECK(difference(program, device.empty<float>(0), 2) == "");
  CHECK_THROWS_WITH(program(xs, -1), mentions("top_k") && mentions("negative"));
}

TEST_CASE("tuples sort lexicographically, however wide they are", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const Ints& a, const Floats& b) {
    const auto wide = sf::tuple(sf::cast<std::int64_t>(a) << 40, sf::cast<double>(b));
    return sf::tuple(sf::sort(sf::tuple(a, b)), sf::argsort(wide, sf::descending),
                     sf::get<1>(sf::top_k(wide, 2)), sf::argsort(a > 0));
  });
  check_answers(
      {{-1, -1, 2, 2, 2}, {-0.L, 0, -3, 5, no_number}, {2, 0, 4, 1, 3}, {2, 0}, {1, 3, 0, 2, 4}},
      program, device.upload({2, -1, 2, -1, 2}), device.upload({5.F, -0.F, NAN, 0.F, -3.F}));
}

TEST_CASE("rows, columns, filters and slices are sorted by themselves", "[order]") {
  ON_EACH(devices_for_lowering());
  const auto regular = sf::jit([](const sf::Array<int, 2>& xs) {
    return sf::tuple(sf::sort(xs), sf::sort(xs, sf::axes(-1)), sf::sort(xs[0][xs[0] > 3]),
                     sf::map(xs, [](auto row) { return sf::median(row[row > 3]); }));
  });
  check_answers({{3, 1, 2, 9, 2, 4}, {1, 4, 9, 2, 2, 3}, {4, 9}, {6.5, no_number}}, regular,
                device.upload({9, 1, 4, 3, 2, 2}, 2, 3));

  const auto ragged = sf::jit([](const sf::Segments& runs, const Ints& xs) {
    const auto rows = sf::split(xs, runs);
    return sf::tuple(sf::concat(sf::sort(rows, sf::axes(1))),
                     sf::concat(sf::map(rows, [](auto row) { return sf::top_k(row, 2); })),
                     sf::concat(sf::map(rows, [](auto row) { return sf::argsort(row[row > 1]); })));
  });
  const auto xs = device.upload({7, 5, 1, 8, 3, 9, 2});
  check_answers({{1, 5, 8, 3, 2, 9}, {8, 5, 3, 9, 2}, {2, 0, 0, 0, 1}, {0, 1, 0, 1, 0}}, ragged,
                device.segments(device.upload({1, 4, 4, 5, 7})), xs);
  CHECK(difference(ragged, device.segments_unchecked(device.upload({1, 4, 4, 6}), 7), xs) == "");
}

TEST_CASE("inner rows and the columns of ragged rows are sorted", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit(
      [](const sf::Segments& events, const sf::Segments& tracks, const sf::Array<int, 2>& xs) {
        const auto nested = sf::split(sf::split(sf::transpose(xs)[0], tracks), events);
        return sf::tuple(
            sf::map(nested, [](auto event) { return sf::sum(sf::map(event, sf::median)); }),
            sf::median(xs, tracks));
      });
  check_answers({{5, 13}, {5, 1, 4, 0, 9, 3}}, program, runs_of(device, {1, 2}),
                runs_of(device, {3, 1, 1}), device.upload({5, 2, 9, 1, 1, 0, 4, 0, 9, 3}, 5, 2));
}

TEST_CASE("a sort reads its argument and writes its result, with no copies", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Segments& runs, const Ints& xs) {
    return sf::concat(sf::sort(sf::split(xs, runs), sf::axes(1)));
  });
  const auto xs = device.upload({3, 1, 2, 0});
  const auto runs = runs_of(device, {3, 1});
  CHECK(program.explain(runs, xs).stages.size() == 1);
  CHECK(program.explain(runs, xs).temporary_bytes == 0);
  program.into(xs)(runs, xs);
  CHECK(xs.to_vector() == std::vector{1, 2, 3, 0});
}

TEST_CASE("quantiles interpolate without overflow, and round last", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const sf::Array<std::int64_t, 1>& xs,
                                  const sf::Scalar<double>& q) {
    return sf::tuple(sf::median(xs), sf::quantile(xs, q),
                     sf::map(sf::stack(0.0, 1.0), [&](auto own) { return sf::quantile(xs, own); }));
  });
  const auto upload = [&](const std::vector<std::int64_t>& xs) { return device.upload(xs); };
  check_answers({{2.5}, {1.75}, {1, 10}}, program, upload({10, 2, 1, 3}), 0.25);
  check_answers({{-0.5}}, program, upload({INT64_MAX, INT64_MIN}), 1.0);
  check_answers({{no_number}, {no_number}}, program, upload({}), 0.0);
  for (const double q : {-0.1, 1.5, double(NAN)})
    CHECK_THROWS_WITH(run(device, program, upload({1}), q), mentions("quantile: the fraction"));
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::quantile(xs, 2); }),
                    mentions("from 0 to 1"));
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::scan(xs, sf::median); }),
                    mentions("no monoid"));

  const auto rows =
      sf::jit([](const sf::Array<float, 2>& xs) { return sf::segmented_reduce(xs, sf::median); });
  check_answers(
      {{3e38F, 0, -inf, no_number, no_number}}, rows,
      device.upload({3e38F, 3e38F, -3e38F, 3e38F, -INFINITY, 1.F, NAN, 1.F, INFINITY, -INFINITY}, 5,
                    2));
}

TEST_CASE("the median is used as any named reduction is", "[order]") {
  ON_EACH(devices_for_lowering());
  const auto program = sf::jit([](const Ints& keys, const Ints& xs) {
    return sf::tuple(sf::reduce_by_index(keys, xs, 3, sf::median),
                     sf::median(sf::reshape(xs, 2, -1), sf::axes(0, 1)));
  });
  const auto xs = device.upload({-85, 7, -56, 1});
  check_answers({{4, no_number, -70.5}, {-27.5}}, program, device.upload({2, 0, 2, 0}), xs);
  CHECK_THROWS_WITH(run(device, program, device.upload({2, 0, 3, 0}), xs),
                    mentions("out of range"));
}

TEST_CASE("a bad key spoils a sort, unless it is dropped", "[order]") {
  ON_EACH(devices());
  const auto program = sf::jit([](const Ints& indices, const Ints& table) {
    return sf::get<0>(sf::top_k(table[indices[indices >= 0]], 1));
  });
  const auto table = device.upload({4, 6});
  check_answers({{6}}, program, device.upload({0, -1, 1}), table);
  CHECK_THROWS_WITH(run(device, program, device.upload({1, 2}), table), mentions("out of range"));
}

TEST_CASE("groups have rising keys, and keep the order of their elements", "[groups]") {
  ON_EACH(devices());
  const auto keys = device.upload({-0.F, NAN, 3.F, 0.F, -NAN, -2.F, 3.F, 3.F});
  const auto xs = device.upload({1, 2, 3, 4, 5, 6, 7, 0});
  const std::vector<Numbers> answers = {{-2, -0.L, 3, no_number}, {6, 14, 370, 25}, {1, 2, 3, 2}};
  const auto describe = [](const auto& g) {
    return sf::tuple(sf::get<0>(sf::reduce(sf::tuple(g, 10), digits)), sf::length(g));
  };
  const auto reducing = sf::jit([&](const Floats& by, const Ints& values) {
    const auto [ids, groups] = sf::group_by(by, values);
    return sf::tuple(ids, sf::map(groups, describe));
  });
  check_answers(answers, reducing, keys, xs);
  CHECK(stages_that_sort(reducing.explain(keys, xs)) == 0);

  const auto ordering = sf::jit([&](const Floats& by, const Ints& values) {
    const auto [ids, groups] = sf::group_by(by, values);
    return sf::tuple(ids, sf::map(groups, describe), sf::map(groups, sf::median),
                     sf::map(groups, sf::argmax), sf::concat(groups));
  });
  std::vector<Numbers> more = answers;
  more.insert(more.end(), {{6, 2.5, 3, 3.5}, {0, 1, 1, 1}, {6, 1, 4, 3, 7, 0, 2, 5}});
  check_answers(more, ordering, keys, xs);
  check_answers({{}, {}}, reducing, device.empty<float>(0), device.empty<int>(0));
  check_answers({{}, {}}, ordering, device.empty<float>(0), device.empty<int>(0));
}

TEST_CASE("keys may be tuples, and may be filtered", "[groups]") {
  ON_EACH(devices_for_lowering());
  const auto program = sf::jit([](const Ints& a, const Ints& b) {
    const auto [first, second] = sf::tuple(a, b)[b != 0];
    const auto [ids, groups] =
        sf::group_by(sf::tuple(sf::cast<std::int8_t>(first), second), second);
    return sf::tuple(ids, sf::map(groups, [](auto g) { return sf::mean(g * 2); }),
                     sf::unique(sf::tuple(sf::cast<std::int64_t>(a), b)));
  });
  const auto a = device.upload({1, -1, 1, 5, -1});
  check_answers(
      {{-1, -1, 1}, {INT32_MIN, 3, -4}, {0, 6, -8}, {-1, -1, 1, 5}, {INT32_MIN, 3, -4, 0}}, program,
      a, device.upload({-4, 3, -4, 0, INT32_MIN}));
  check_answers({{}, {}, {}, {-1, 1, 5}}, program, a, device.upload({0, 0, 0, 0, 0}));
}

TEST_CASE("each row or group may have groups of its own", "[groups]") {
  ON_EACH(devices_for_lowering());
  const auto program = sf::jit([](const Ints& keys, const Ints& xs) {
    return sf::map(sf::get<1>(sf::group_by(keys, xs)), [](auto g) {
      const auto equals = sf::get<1>(sf::group_by(g, g));
      return sf::tuple(sf::length(sf::unique(g)), sf::max(sf::map(equals, sf::sum)));
    });
  });
  check_answers({{1, 3}, {8, 6}}, program, device.upload({7, 2, 7, 7, 2, 7}),
                device.upload({3, 4, 5, 3, 4, 1}));
}

TEST_CASE("sorts and groups pass through the text form", "[groups]") {
  const auto program = sf::jit([](const Ints& keys, const Floats& xs) {
    const auto [ids, groups] = sf::group_by(keys, xs);
    return sf::tuple(ids, sf::map(groups, sf::sum), sf::top_k(xs, 2), sf::median(xs));
  });
  const std::string text = program.text();
  CHECK(sf::dynamic::Definition::parse(text).text() == text);
  CHECK_THAT(text, mentions("segfold 2") && mentions("by_rank") && mentions("descending"));
}
