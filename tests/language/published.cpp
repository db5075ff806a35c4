// The four operators of Larsen and Henriksen (FHPC 2017), around every size where the plan changes.
#include <functional>
#include <set>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

constexpr auto best_run = sf::monoid(sf::tuple(0, 0, 0, 0), [](auto a, auto b) {
  auto [a_best, a_head, a_tail, a_sum] = a;
  auto [b_best, b_head, b_tail, b_sum] = b;
  return sf::tuple(sf::maximum(sf::maximum(a_best, b_best), a_tail + b_head),
                   sf::maximum(a_head, a_sum + b_head), sf::maximum(b_tail, a_tail + b_sum),
                   a_sum + b_sum);
});

auto maximum_segment_sum(sf::Array<int, 1> row) {
  const auto gain = sf::maximum(row, 0);
  return sf::get<0>(sf::reduce(sf::tuple(gain, gain, gain, row), best_run));
}

/// Abramowitz and Stegun, 26.2.17.
sf::Scalar<double> normal_distribution(const sf::Scalar<double>& x) {
  const auto t = 1 / (1 + 0.2316419 * sf::abs(x));
  sf::Scalar<double> series;
  for (const double term : {1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153}) {
    series = (series + term) * t;
  }
  const auto tail = 0.3989422804014327 * sf::exp(-0.5 * x * x) * series;
  return sf::select(x < 0, tail, 1 - tail);
}

sf::Scalar<double> option_values(const sf::Scalar<double>& rate,
                                 const sf::Scalar<double>& volatility,
                                 const sf::Scalar<std::int64_t>& days) {
  return sf::sum(sf::map(sf::iota(days), [&](auto day) {
    const auto spot = 58 + 4 * sf::cast<double>(day + 1) / sf::cast<double>(days);
    const auto years = sf::cast<double>(day + 1) / 365;
    const auto deviation = volatility * sf::sqrt(years);
    const auto d1 = (sf::log(spot / 65) + (rate + volatility * volatility / 2) * years) / deviation;
    const auto strike = 65 * sf::exp(-rate * years);
    const auto call = spot * normal_distribution(d1) - strike * normal_distribution(d1 - deviation);
    return sf::select(day % 2 == 0, call, call - spot + strike);
  }));
}

const auto& black_scholes() {
  static const auto program = sf::jit([](sf::Array<double, 1> rates,
                                         sf::Array<double, 1> volatilities,
                                         sf::Scalar<std::int64_t> days) {
    return sf::map(rates, volatilities, [&](auto r, auto v) { return option_values(r, v, days); });
  });
  return program;
}

template <class Reduce>
auto on_rows(Reduce reduce) {
  return sf::jit([&](sf::Array<int, 2> rows) { return sf::map(rows, reduce); });
}

struct Shape {
  std::int64_t count;
  std::int64_t length;

  auto operator<=>(const Shape&) const = default;
};

/// What a plan is, apart from its sizes. A long run also tells every kernel from every other.
std::string outline(const sf::Plan& plan) {
  std::string text;
  for (const sf::Plan::Stage& stage : plan.stages) {
    text += std::string(sf::name_of(stage.strategy)) + (stage.scratch_bytes > 0 ? " shared " : " ");
    for (const sf::Plan::Kernel& kernel : stage.kernels) {
      text += runs_long() ? kernel.name + std::to_string(kernel.threads) : "kernel ";
    }
  }
  return text;
}

/// Adds the sizes on both sides of each change of outline between `low` and `high`.
void bisect(std::int64_t low, std::int64_t high,
            const std::function<std::string(std::int64_t)>& outline_at,
            std::set<std::int64_t>& sizes) {
  if (outline_at(low) == outline_at(high)) return;
  if (high == low + 1) return sizes.insert({low, high, high + 1});
  bisect(low, (low + high) / 2, outline_at, sizes);
  bisect((low + high) / 2, high, outline_at, sizes);
}

std::set<Shape> shapes_to_try(const std::function<sf::Plan(Shape)>& plan,
                              std::int64_t most_elements) {
  std::set<Shape> shapes{{0, 0}, {0, 5}, {3, 0}, {1, 1}, {37, 1}};
  const auto scan = [&](std::int64_t limit, const auto& shape_at) {
    std::set<std::int64_t> sizes{limit};
    const auto outline_at = [&](std::int64_t size) { return outline(plan(shape_at(size))); };
    for (std::int64_t low = 2; low < limit; low *= 2) {
      bisect(low, std::min(2 * low, limit), outline_at, sizes);
    }
    for (const std::int64_t size : sizes) shapes.insert(shape_at(size));
  };
  for (const std::int64_t count : {1, 37}) {
    if (count == 1 || runs_long())
      scan(most_elements / count, [&](std::int64_t length) { return Shape{count, length}; });
  }
  scan(most_elements / 20, [](std::int64_t count) { return Shape{count, 20}; });
  return shapes;
}

/// `arguments_for(device, shape)` gives a `std::tuple`.
void check_operator(const auto& program, const auto& arguments_for, Tolerance tolerance,
                    std::int64_t most_elements) {
  for (const sf::Device& device : devices()) {
    for (const sf::Strategy strategy : strategies) {
      const auto forced = program.with({strategy});
      const auto plan = [&](Shape shape) {
        if (!accepts(strategy, shape.length)) return sf::Plan{};
        return std::apply([&](const auto&... xs) { return forced.explain(xs...); },
                          arguments_for(device, shape, false));
      };
      for (const Shape shape : shapes_to_try(plan, most_elements)) {
        if (!accepts(strategy, shape.length)) continue;
        CAPTURE(device, strategy, shape.count, shape.length);
        const auto compare = [&](const auto&... xs) {
          return difference_within(tolerance, forced, xs...);
        };
        CHECK(std::apply(compare, arguments_for(device, shape, true)) == "");
      }
    }
  }
}

auto small_integers(const sf::Device& device, Shape shape, bool filled) {
  const auto [count, length] = shape;
  return std::tuple(
      filled ? device.upload(whole_numbers<int>(count * length, -5, 5, length), count, length)
             : device.empty<int>(count, length));
}

constexpr std::int64_t most_integers = 140'000;

}  // namespace

TEST_CASE("the reference gives the published operators' literal answers", "[sum]") {
  const sf::Device cpu = sf::Device::cpu();
  const auto rows = cpu.upload({1, -2, 3, 4, -1, 4, -9, 2, -3, -1, -2, -1, -5, -4, -7, -8}, 2, 8);
  CHECK(Reference(on_rows(sf::sum), rows)[0] == Numbers{2, -31});
  CHECK(Reference(on_rows(sf::argmax), rows)[0] == Numbers{3, 1});
  CHECK(Reference(on_rows(maximum_segment_sum), rows)[0] == Numbers{10, 0});
  // Two days: a call at 60 that is all but worthless, and a put at 62.
  const Reference options(black_scholes(), cpu.upload({0.08}), cpu.upload({0.3}), 2);
  CHECK(is_near(options[0][0], 2.98043, 1e-4));
}

TEST_CASE("sum agrees with the reference", "[sum]") {
  check_operator(on_rows([](auto row) { return sf::reduce(row, sf::add); }), small_integers, {},
                 most_integers);
}

TEST_CASE("index of maximum agrees with the reference", "[argmax]") {
  check_operator(on_rows(sf::argmax), small_integers, {}, most_integers);
}

TEST_CASE("maximum segment sum agrees with the reference", "[mss]") {
  check_operator(on_rows(maximum_segment_sum), small_integers, {}, most_integers);
}

TEST_CASE("Black-Scholes agrees with the reference", "[options]") {
  const auto arguments_for = [](const sf::Device& device, Shape shape, bool /*filled*/) {
    return std::tuple(device.upload(real_numbers<double>(shape.count, 0.01, 0.1, 1)),
                      device.upload(real_numbers<double>(shape.count, 0.1, 0.5, 2)), shape.length);
  };
  check_operator(black_scholes(), arguments_for, {1e-11, 1e-11},
                 runs_long() ? most_integers : 10'000);
}
