#include "tests/language/exact_statistics.hpp"

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <functional>
#include <map>
#include <random>

#include "ir/primitives.hpp"

namespace segfold::test {
namespace {

using Integer = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                              boost::multiprecision::et_off>;
using Real = boost::multiprecision::cpp_bin_float_50;

/// A result type: sizes lie from 2^lowest to below 2^limit. Then the documented bounds.
struct Format {
  int digits;
  int lowest;
  int limit;
  long double mean_bound;
  long double variance_bound;
  long double bound_per_factor;
};

Format format_of(Type type) {
  switch (type) {
    case Type::f16: return {11, -24, 16, 2e-3, 2e-3, 0x1p-24};
    case Type::bf16: return {8, -133, 128, 5e-3, 5e-3, 0x1p-24};
    case Type::f32: return {24, -149, 128, 1e-5, 1e-4, 0x1p-53};
    default: return {53, -1074, 1024, is_float(type) ? 1e-12 : 1e-15, 1e-10, 0x1p-53};
  }
}

long double rounded(Type type, long double x) {
  return ir::value_of(ir::convert(Literal::of(static_cast<double>(x)), type));
}

/// Floats that are ordinary, far from zero, or at either end of their range.
std::vector<std::function<long double(bool special)>> float_kinds(Type type, std::int64_t length,
                                                                  std::mt19937_64& random) {
  const Format format = format_of(type);
  const auto between = [&random](int low, int high) {
    return low + int(random() % (high - low + 1));
  };
  const auto number = [=, &random](int exponent) {
    const long double size = std::ldexp(1 + 0.99L * std::ldexp(1.0L * random(), -64), exponent);
    return rounded(type, random() % 2 == 0 ? size : -size);
  };
  // Few distinct values keep the exact sums quick, and make rounding errors pile up one way.
  const auto palette = [&](int low, int high) {
    Numbers values(24);
    for (long double& value : values) value = number(between(low, high));
    return [values, &random](bool) { return values[random() % values.size()]; };
  };
  const int top = format.limit - 1;
  const int exponent =
      between(format.lowest / 2 + format.digits, std::min(top / 2 + format.digits, top));
  const long double centre = number(exponent);
  const long double step = std::ldexp(1.0L, exponent + 1 - format.digits);
  const long double ordinary = number(0);
  const long double outlier = number(between(2, 7));
  const long double largest = std::ldexp(1 - std::ldexp(1.0L, -format.digits), format.limit);
  // The variance then fits, and this one's square does not.
  const long double far = number(top / 2 + std::bit_width(std::uint64_t(length)) / 2 - 1);
  const long double near_one = 1 + std::ldexp(1.0L, 1 - format.digits);
  const long double nothing = random() % 2 == 0 ? 0 : inf;
  const auto huge = palette(top - 1, top);

  // Each of the first half is undone by one of the second, so the product is near 1.
  const auto mirrored = std::make_shared<Numbers>();
  for (long double error = 1; std::ssize(*mirrored) < 12;) {
    const long double factor = number(between(top - 3, top));
    mirrored->insert(mirrored->begin(), factor);
    mirrored->push_back(rounded(type, 1 / (factor * error)));
    error *= factor * mirrored->back();
  }
  return {palette(-2, 1),
          [=, &random](bool) { return rounded(type, centre + step * (random() % 2)); },
          [=](bool special) { return special ? rounded(type, centre - step) : centre; },
          [=](bool special) { return special ? outlier : ordinary; },
          [=](bool special) { return special ? far : ordinary; },
          [=, &random](bool) {
            return random() % 2 == 0 ? rounded(type, 1.5 * std::ldexp(1.0L, top / 2)) : 0;
          },
          palette(format.lowest / 2, format.lowest / 2 + format.digits),
          palette(format.lowest, format.lowest + format.digits),
          huge,
          [=](bool) { return largest; },
          [=](bool special) { return special ? nothing : std::abs(huge(false)); },
          [=](bool special) { return special ? nothing : std::ldexp(1.0L, format.lowest); },
          [=, next = std::int64_t{0}](bool) mutable {
            const std::int64_t at = next++;
            const std::int64_t paired = length / 2;
            return at < paired       ? (*mirrored)[at % 6]
                   : at < 2 * paired ? (*mirrored)[11 - (at - paired) % 6]
                                     : near_one;
          },
          [=](bool special) { return special ? outlier : near_one; }};
}

/// Integers that span their range, or keep close together anywhere in it.
std::vector<std::function<long double(bool special)>> integer_kinds(Type type,
                                                                    std::mt19937_64& random) {
  const int bits = 8 * size_of(type);
  const long double low = is_signed(type) ? -std::ldexp(1.0L, bits - 1) : 0;
  const long double high = low + (std::ldexp(1.0L, bits) - 1);
  const auto any = [&] { return low + (random() >> (64 - bits)); };
  const long double centre = std::min(any(), high - 40);
  Numbers values(24);
  for (long double& value : values) value = any();
  return {[=, &random](bool) { return values[random() % values.size()]; },
          [=, &random](bool) { return centre + 10 * (random() % 5); },
          [=](bool special) { return centre + (special ? 1 : 0); },
          [=](bool special) { return special ? high - 1 : high; },
          [=](bool special) { return special ? low : high; },
          [=, &random](bool) { return random() % 2 == 0 ? low + 1 : high; }};
}

}  // namespace

Case exact_case(Statistics statistics, Numbers elements) {
  const Format format = format_of(statistics.type);
  const auto expect = [&](int offset, const Real& value, long double bound, const Real& scale) {
    const bool overflows = abs(value) >= ldexp(Real(1), format.limit);
    const long double wanted = overflows ? value.sign() * inf : static_cast<long double>(value);
    const long double tolerance =
        std::ldexp(1.0L, format.lowest) + bound * static_cast<long double>(scale);
    return Case::Expected{statistics.first_reduction + offset, wanted, overflows ? 0 : tolerance};
  };

  std::map<long double, int> counts;
  for (const long double x : elements) ++counts[x];
  const bool has_infinity = counts.erase(inf) > 0;
  // Every element is a whole number of units.
  const int unit = is_float(statistics.type) ? format.lowest : 0;
  Integer sum;
  Integer sizes;
  Integer squares;
  Real product = 1;
  for (const auto& [x, count] : counts) {
    const Integer units(ldexp(Real(x), -unit));
    sum += count * units;
    sizes += count * abs(units);
    squares += count * units * units;
    product *= pow(Real(x), count);
  }
  const Integer length = elements.size();
  const Real mean = ldexp(Real(sum), unit) / Real(length);
  const Real variance = ldexp(Real(length * squares - sum * sum), 2 * unit) / Real(length * length);

  Case one{std::move(elements), {}};
  if (has_infinity) {
    const int first = statistics.first_reduction;
    one.expected = {{first, inf}, {first + 1, no_number}, {first + 2, product.sign() * inf}};
    return one;
  }
  const Real mean_scale =
      is_float(statistics.type) ? ldexp(Real(sizes), unit) / Real(length) : abs(mean);
  one.expected = {expect(0, mean, format.mean_bound, mean_scale),
                  expect(1, variance, format.variance_bound, variance)};
  if (variance == 0) one.expected[1].tolerance = 0;
  if (is_float(statistics.type)) {
    const long double bound =
        format.bound_per_factor * one.elements.size() + std::ldexp(1.0L, -format.digits);
    one.expected.push_back(expect(2, product, bound, abs(product)));
  }
  return one;
}

std::vector<Case> statistics_cases(const std::vector<Statistics>& all, std::int64_t length,
                                   std::int64_t position) {
  // Longer segments take only some of the kinds at each position.
  const std::size_t stride = runs_long() ? 1 : length > 10'000 ? 11 : length > 100 ? 2 : 1;
  std::mt19937_64 random(length * 1000 + position);
  std::size_t turn = random() % stride;
  std::vector<Case> cases;
  for (const Statistics& statistics : all) {
    const Type type = statistics.type;
    for (auto& kind :
         is_float(type) ? float_kinds(type, length, random) : integer_kinds(type, random)) {
      if (turn++ % stride != 0) continue;
      Numbers elements(length);
      for (std::int64_t at = 0; at < length; ++at) elements[at] = kind(at == position);
      Case& one = cases.emplace_back(exact_case(statistics, std::move(elements)));
      for (long double& x : one.elements) x -= type == Type::u64 && x >= 0x1p63L ? 0x1p64L : 0;
    }
  }
  return cases;
}

}  // namespace segfold::test
