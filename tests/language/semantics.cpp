// The rules of docs/semantics.md that concern a reduction's value. Each has a literal case, and is
// then tried with its special value at every place where a kernel changes hands.
#include <functional>

#include "tests/language/every_way.hpp"
#include "tests/language/exact_statistics.hpp"

namespace {

using namespace sf::test;

enum FloatResult {
  lowest,
  highest,
  first_lowest,
  first_highest,
  total,
  softened,
  average,
  spread,
  multiplied
};

const EveryWay& float_reductions() {
  static const EveryWay ways(
      float{},
      [](auto xs, auto reduce) {
        return sf::tuple(reduce(xs, sf::min), reduce(xs, sf::max), reduce(xs, sf::argmin),
                         reduce(xs, sf::argmax), reduce(xs, sf::sum), reduce(xs, sf::logsumexp),
                         reduce(xs, sf::mean), reduce(xs, sf::variance), reduce(xs, sf::product));
      },
      {first_lowest, first_highest});
  return ways;
}

enum IntegerResult {
  widened,
  wrapped,
  non_zeros,
  visits,
  last_non_zero,
  parsed,
  float_product,
  float_sum
};

const EveryWay& integer_reductions() {
  static const EveryWay ways(int{}, [](auto xs, auto reduce) {
    const auto latest = sf::monoid(0, [](auto a, auto b) { return sf::select(b != 0, b, a); });
    // Maps anything to 1, so padding that went through the map would be counted.
    const auto ones = (xs & 1) + (~xs & 1);
    const auto tens = ones * 10;
    // These are not declared commutative. A lane that took alternate numbers would overflow.
    const auto in_turn = [&](float odd, float even, float zero) {
      return sf::select(xs == 0, zero, sf::select((xs & 1) != 0, odd, even));
    };
    const auto times = sf::monoid(1.0F, [](auto a, auto b) { return a * b; });
    const auto plus = sf::monoid(0.0F, [](auto a, auto b) { return a + b; });
    return sf::tuple(
        reduce(xs, sf::sum), reduce(xs, sf::add), reduce(xs != 0, sf::sum), reduce(ones, sf::add),
        reduce(xs, latest), sf::get<0>(reduce(sf::tuple(xs, tens), digits)),
        reduce(in_turn(0x1p100F, 0x1p-100F, 1), times), reduce(in_turn(3e38F, -3e38F, 0), plus));
  });
  return ways;
}

/// Each length takes kernels of its own, so these keep to few, and to those of `check_at_edges`.
void check_literal_cases(const EveryWay& ways, const std::vector<Case>& cases) {
  ways.check_reference(cases);
  for (const sf::Device& device : devices()) ways.check(device, cases);
}

/// `filler` everywhere, but `special` at `position`.
Numbers marked(std::int64_t length, long double filler, std::int64_t position,
               long double special) {
  Numbers elements(length, filler);
  elements[position] = special;
  return elements;
}

using CasesAt = std::function<std::vector<Case>(std::int64_t length, std::int64_t position)>;

/// With `is_costly`, a quick run leaves out short rows, which have kernels of their own, and most
/// places in long ones.
void check_at_edges(const EveryWay& ways, const CasesAt& cases_at, bool is_costly = false) {
  const bool is_brief = is_costly && !runs_long();
  for (const sf::Device& device : devices()) {
    std::vector<Case> together;
    for (const std::int64_t length : {10, 1029}) {
      if (length == 10 && is_brief) continue;
      for (const std::int64_t position : edge_positions(length)) {
        for (Case& one : cases_at(length, position)) together.push_back(std::move(one));
      }
    }
    ways.check(device, together);

    // Only a long segment with few others is shared among blocks or tasks.
    const std::int64_t length = device.is_cpu() ? 140'001 : 17'001;
    std::size_t turn = 0;
    for (const std::int64_t position : edge_positions(length)) {
      if (position > 0 && position < length / 16 && !runs_long()) continue;
      if (is_brief && position < length / 3) continue;
      CAPTURE(position);
      const std::vector<Case> cases = cases_at(length, position);
      ways.check(device, runs_long() ? cases : std::vector{cases[turn++ % cases.size()]});
    }
  }
}

}  // namespace

TEST_CASE("float reductions give the literal answers", "[floats]") {
  const long double tiny = std::numeric_limits<float>::denorm_min();
  check_literal_cases(
      float_reductions(),
      {{{},
        {{lowest, inf},
         {highest, -inf},
         {first_lowest, -1},
         {first_highest, -1},
         {total, 0},
         {average, no_number},
         {spread, no_number},
         {multiplied, 1},
         {softened, -inf}}},
       {{-inf}, {{softened, -inf}, {first_highest, 0}, {average, -inf}, {spread, no_number}}},
       {{-0.0}, {{total, 0.0}, {average, 0.0}}},
       {{-0.0, -0.0}, {{total, 0.0}, {average, 0.0}, {multiplied, 0.0}}},
       {{-0.0, 5}, {{multiplied, -0.0}}},
       {{-1, -3}, {{highest, -1}, {lowest, -3}, {average, -2}, {spread, 1}}},
       {{-0.0, 0.0}, {{highest, 0.0}, {lowest, -0.0}, {first_highest, 0}, {first_lowest, 0}}},
       {{0.0, -0.0}, {{highest, 0.0}, {lowest, -0.0}, {first_highest, 0}, {first_lowest, 0}}},
       {{tiny, 2 * tiny}, {{total, 3 * tiny}, {highest, 2 * tiny}, {first_highest, 1}}},
       {{-inf, 0}, {{softened, 0}}},
       {{-inf, -inf}, {{softened, -inf}}},
       {{inf, inf}, {{softened, inf}}},
       {{1000, 1000}, {{softened, 1000.693147, 1e-4}}},
       {{1, no_number, 9, no_number, 0, 0, 0, 0, 0, 0},
        {{first_highest, 1},
         {first_lowest, 1},
         {highest, no_number},
         {lowest, no_number},
         {softened, no_number}}},
       {Numbers(10, inf), {{first_lowest, 0}, {lowest, inf}}},
       {Numbers(10, 0), {{first_highest, 0}, {first_lowest, 0}}},
       {Numbers(10, 0.1F), {{spread, 0}}}});
}

TEST_CASE("NaNs, ties, zeros and infinities hold at every edge", "[floats]") {
  check_at_edges(float_reductions(), [](std::int64_t length, std::int64_t position) {
    const long double at = position;
    const auto twice = [&](long double filler, long double special) {
      Numbers elements = marked(length, filler, position, special);
      elements.back() = special;
      return elements;
    };
    return std::vector<Case>{
        {twice(1, no_number),
         {{first_lowest, at}, {first_highest, at}, {lowest, no_number}, {highest, no_number}}},
        {twice(-3, -1), {{first_highest, at}, {highest, -1}}},
        {twice(inf, 5),
         {{first_lowest, at}, {lowest, 5}, {first_highest, position == 0 ? 1.0L : 0}}},
        {marked(length, -0.0, position, 0.0), {{highest, 0.0}, {lowest, -0.0}, {first_highest, 0}}},
        {marked(length, 0.0, position, -0.0), {{highest, 0.0}, {lowest, -0.0}, {first_lowest, 0}}},
        {Numbers(length, -0.0), {{total, 0.0}, {average, 0.0}}},
        {marked(length, -inf, position, 0), {{softened, 0}, {first_highest, at}}},
        {Numbers(length, 0.1F), {{spread, 0}, {first_highest, 0}, {average, 0.1F, 1e-6}}},
        {marked(length, 1, position, 1 + length),
         {{total, 2.0L * length}, {average, 2, 1e-6}, {spread, length - 1.0L, 1e-4 * length}}}};
  });
}

TEST_CASE("integer reductions give the literal answers", "[integers]") {
  check_literal_cases(
      integer_reductions(),
      {{{}, {{widened, 0}, {visits, 0}, {parsed, 0}}},
       {{}, {{wrapped, 0}}},
       {{0, 0, 0, 0, 0, 0, 4, 0, 9, 6}, {{parsed, 4096}, {non_zeros, 3}, {last_non_zero, 6}}},
       {Numbers(10, 1 << 30), {{widened, 0x1p30 * 10}, {wrapped, -0x1p31}}},
       {Numbers(1029, 1), {{non_zeros, 1029}, {visits, 1029}}}});
}

TEST_CASE("operands keep their order, and padding stays unseen, at every edge", "[integers]") {
  check_at_edges(integer_reductions(), [](std::int64_t length, std::int64_t position) {
    // Each element up to `position` is its own number, so any that overtakes the last one shows.
    Numbers rising(length, 0);
    for (std::int64_t i = 0; i <= position; ++i) rising[i] = i + 1;
    const long double count = position + 1;
    return std::vector<Case>{{rising,
                              {{last_non_zero, count},
                               {non_zeros, count},
                               {visits, static_cast<long double>(length)},
                               {widened, count * (count + 1) / 2},
                               {float_product, position % 2 == 0 ? 0x1p100L : 1},
                               {float_sum, position % 2 == 0 ? 3e38F : 0}}}};
  });
}

TEST_CASE("statistics of floats agree with exact arithmetic", "[statistics]") {
  check_at_edges(
      float_reductions(),
      [](std::int64_t length, std::int64_t position) {
        return statistics_cases({{sf::Type::f32, average}}, length, position);
      },
      true);
}

TEST_CASE("statistics of doubles and halves agree with exact arithmetic", "[statistics]") {
  const EveryWay ways(double{}, [](auto xs, auto reduce) {
    const auto of = [&](auto ys) {
      return sf::tuple(reduce(ys, sf::mean), reduce(ys, sf::variance), reduce(ys, sf::product));
    };
    const auto brain = sf::cast<sf::BFloat16>(xs);
    return sf::tuple(of(xs), of(brain), of(sf::cast<sf::Half>(xs)), reduce(brain, sf::sum));
  });
  check_at_edges(
      ways,
      [](std::int64_t length, std::int64_t position) {
        std::vector<Case> cases = statistics_cases(
            {{sf::Type::f64, 0}, {sf::Type::bf16, 3}, {sf::Type::f16, 6}}, length, position);
        // In its own type, a half sum stalls at 2,048 and a bfloat16 sum at 256.
        cases.push_back(
            {Numbers(length, 1), {{6, 1}, {9, static_cast<long double>(length), length / 256.0L}}});
        return cases;
      },
      true);
}

TEST_CASE("statistics of integers agree with exact arithmetic", "[statistics]") {
  const EveryWay ways(std::int64_t{}, [](auto xs, auto reduce) {
    const auto of = [&](auto ys) {
      return sf::tuple(reduce(ys, sf::mean), reduce(ys, sf::variance));
    };
    return sf::tuple(of(xs), of(sf::cast<std::uint64_t>(xs)), of(sf::cast<int>(xs)),
                     of(sf::cast<std::uint8_t>(xs)));
  });
  check_at_edges(
      ways,
      [](std::int64_t length, std::int64_t position) {
        return statistics_cases(
            {{sf::Type::i64, 0}, {sf::Type::u64, 2}, {sf::Type::i32, 4}, {sf::Type::u8, 6}}, length,
            position);
      },
      true);
}

TEST_CASE("an initial value is applied once, on the left", "[integers]") {
  const auto body = [](auto xs, auto starts, auto reduce) {
    const auto pairs = sf::tuple(xs, xs * 0 + 10);
    return sf::tuple(reduce(xs, sf::add, 1), reduce(xs, sf::sum, sf::cast<std::int64_t>(starts)),
                     sf::get<0>(reduce(pairs, digits, sf::tuple(starts, 10))));
  };
  const auto regular = sf::jit([&](sf::Array<int, 2> xs, sf::Array<int, 1> starts) {
    return body(xs, starts, [](auto... rest) { return sf::segmented_reduce(rest...); });
  });
  const auto ragged =
      sf::jit([&](sf::Segments runs, sf::Array<int, 1> xs, sf::Array<int, 1> starts) {
        return body(xs, starts,
                    [&](auto ys, auto... rest) { return sf::segmented_reduce(ys, runs, rest...); });
      });
  using Table = std::vector<Numbers>;
  const auto table = [](const auto& results) {
    const auto& [from_one, from_own, parse] = results;
    return Table{numbers_of(from_one.handle()), numbers_of(from_own.handle()),
                 numbers_of(parse.handle())};
  };

  // Long enough for many lanes and blocks, each of which might add the initial value.
  constexpr int length = 70'000;
  std::vector<int> long_rows(2 * length);
  for (const int row : {1, 2}) long_rows[row * length - 1] = row;

  for (const sf::Device& device : devices()) {
    const auto starts = device.upload({7, 8});
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(device, strategy);
      const auto forced = regular.with({strategy});
      CHECK(table(forced(device.upload({1, 2, 3, 4}, 2, 2), starts)) ==
            Table{{4, 8}, {10, 15}, {712, 834}});
      CHECK(table(forced(device.empty<int>(2, 0), starts)) == Table{{1, 1}, {7, 8}, {7, 8}});
      if (!accepts(strategy, length)) continue;
      CHECK(table(forced(device.upload(long_rows, 2, length), starts)) ==
            Table{{2, 3}, {8, 10}, {1, 2}});
    }
    CAPTURE(device);
    CHECK(table(ragged(device.segments(device.upload({0, 2, 2})), device.upload({1, 2}), starts)) ==
          Table{{4, 1}, {10, 8}, {712, 8}});
    CHECK(table(ragged(device.segments(device.upload({0, length, 2 * length})),
                       device.upload(long_rows), starts)) == Table{{2, 3}, {8, 10}, {1, 2}});
  }
}
