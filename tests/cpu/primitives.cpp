// The prelude, in the code for each size of register.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <limits>

#include "ir/primitives.hpp"
#include "src/cpu/processor.hpp"
#include "src/toolchain.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

/// Every kind of float: random bits reach all exponents, and a range of small values is dense.
template <class T>
std::vector<T> all_sorts(double limit) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::vector<T> values = real_numbers<T>(4000, -limit, limit);
  for (const T near_one : real_numbers<T>(4000, 0.5, 2)) values.push_back(near_one);
  for (const double bits : uniform(4000, 0, 1, 2)) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(std::ldexp(bits, 8 * sizeof(T)))));
  }
  for (const T edge :
       {T(0), T(0.5), T(1), T(2.5), T(128), T(65520), T(0x1p31), T(0x1p63), Limits::denorm_min(),
        Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {edge, -edge});
  }
  return values;
}

template <class T>
double worst_ulps(const std::vector<T>& inputs, const std::vector<T>& results,
                  long double (*exact)(long double)) {
  double worst = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const long double wanted = exact(inputs[i]);
    const auto rounded = static_cast<T>(wanted);
    if (rounded == results[i] || (std::isnan(rounded) && std::isnan(results[i]))) continue;
    const T size = std::abs(rounded);
    const long double ulps = std::abs(results[i] - wanted) /
                             (std::nextafter(size, std::numeric_limits<T>::infinity()) - size);
    worst = std::isnan(ulps) ? HUGE_VAL : std::max(worst, static_cast<double>(ulps));
  }
  return worst;
}

TEMPLATE_TEST_CASE("math functions are within 4 ulp, and the same for one value as for many", "",
                   float, double) {
  const Device device = cpu_up_to(GENERATE(16, 32, 64));
  // The functions of `one` are computed once per call, outside the vector code.
  const auto program = jit([](Array<TestType, 1> xs, Scalar<TestType> one) {
    const auto same = [](auto a, auto b) { return a == b || (isnan(a) && isnan(b)); };
    return tuple(exp(xs), log(xs), tanh(xs), sin(xs),
                 xs != one || (same(exp(xs), exp(one)) && same(log(xs), log(one)) &&
                               same(sin(xs), sin(one))));
  });
  const auto values = all_sorts<TestType>(sizeof(TestType) == 4 ? 110 : 760);
  const auto [exps, logs, tanhs, sines, unused] = program(device.upload(values), TestType{1});
  CHECK(worst_ulps(values, exps.to_vector(), expl) <= 4);
  CHECK(worst_ulps(values, logs.to_vector(), logl) <= 4);
  CHECK(worst_ulps(values, tanhs.to_vector(), tanhl) <= 4);
  CHECK(worst_ulps(values, sines.to_vector(), sinl) <= 4);

  int differing = 0;
  for (std::size_t i = 0; i < values.size(); i += 7) {
    differing += !std::get<4>(program(device.view(&values[i], 1), values[i])).to_vector().at(0);
  }
  CHECK(differing == 0);
}

TEST_CASE("exact primitives match the reference in narrower registers too") {
  const Device device = cpu_up_to(GENERATE(16, 32, 64));
  const auto floats = jit([](Array<float, 1> a, Array<double, 1> wide) {
    auto b = cast<float>(wide);
    return tuple(minimum(a, b), maximum(cast<double>(a), wide), round(a), floor(wide), sqrt(a),
                 fma(a, b, a), cast<std::int8_t>(a), cast<std::uint32_t>(wide),
                 cast<std::int64_t>(a), cast<Half>(a), cast<BFloat16>(a),
                 cast<float>(bit_cast<Half>(cast<std::uint16_t>(bit_cast<std::uint32_t>(a)))));
  });
  CHECK(difference(floats, device.upload(all_sorts<float>(300)),
                   device.upload(all_sorts<double>(300))) == "");

  const auto integers = jit([](Array<std::int8_t, 1> a, Array<std::int8_t, 1> b) {
    auto wide = cast<std::uint64_t>(a) * 0x123456789ULL;
    return tuple(a * b, a / b, a % b, a << b, a >> b, abs(a), popcount(a), popcount(wide),
                 wide / cast<std::uint64_t>(b), select(wide < cast<std::uint64_t>(b), a, ~b),
                 cast<float>(wide), b[cast<int>(a & 127)],
                 cast<std::uint16_t>(a) - cast<std::uint16_t>(b));
  });
  auto left = whole_numbers<std::int8_t>(3000, -128, 127);
  auto right = whole_numbers<std::int8_t>(3000, -9, 9, 2);
  left[0] = -128;
  right[0] = -1;
  CHECK(difference(integers, device.upload(left), device.upload(right)) == "");
}

TEST_CASE("every primitive compiles for pairs of registers") {
  std::string source =
      "#define SF_VECTOR_BYTES 16\n"
      "#include \"codegen/cpu/primitives/prelude.hpp\"\nusing namespace sf;\n"
      "template <class T> using Pair = Value<T, 2 * lanes>;\n"
      "SF_KERNEL void all(Pair<bool> on_bool, Pair<i16> on_i16, Pair<f32> on_f32) {\n"
      "  bf16_to_f32(f32_to_bf16(f16_to_f32(f32_to_f16(on_f32))));\n";
  for (const ir::PrimitiveInfo& primitive : ir::primitives()) {
    for (const Type type : {Type::i16, Type::f32}) {
      if ((primitive.accepts & ir::class_of(type)) == 0) continue;
      std::vector operands(primitive.arity, fmt::format("on_{}", name_of(type)));
      if (primitive.name == "select") operands[0] = "on_bool";
      source +=
          fmt::format("  sf::{}{}({}).part[1];\n", primitive.name,
                      primitive.name.ends_with("cast") ? fmt::format("<{}>", name_of(type)) : "",
                      fmt::join(operands, ", "));
    }
  }
  CHECK(runtime::compile_and_load(source + "}\n", runtime::cpu::kernel_options(16), "all") !=
        nullptr);
}

}  // namespace
}  // namespace segfold::test
