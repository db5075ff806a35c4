// Tracing and calls in a host program that rounds another way, flushes subnormals or traps.
#include <cfenv>
#include <future>

#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

void flush_subnormals() {
  std::fenv_t environment;
  std::fegetenv(&environment);
#if defined(__x86_64__)
  environment.__mxcsr |= 0x8040;
#else
  environment.__fpcr |= 1 << 24;
#endif
  std::fesetenv(&environment);
}

/// What `work` returns on a thread whose mode `set_mode` has changed. The mode must outlast it.
template <class Work>
auto in_float_mode(void (*set_mode)(), Work work) {
  const auto mode = [] {
    const volatile float subnormal = 1e-40F;
    const float sum = fegetexcept() == 0 ? subnormal + subnormal : 1;
    return std::tuple(std::fegetround(), fegetexcept(), std::bit_cast<unsigned>(sum));
  };
  const auto [result, is_kept] = std::async(std::launch::async, [&] {
                                   std::feclearexcept(FE_ALL_EXCEPT);
                                   set_mode();
                                   const auto before = mode();
                                   auto found = work();
                                   return std::pair(found, mode() == before);
                                 }).get();
  CHECK(is_kept);
  return result;
}

void (*const float_modes[])() = {flush_subnormals, [] { std::fesetround(FE_DOWNWARD); },
                                 [] { std::fesetround(FE_UPWARD); },
                                 [] { feenableexcept(FE_ALL_EXCEPT); }};

}  // namespace

TEST_CASE("results have the same bits in any floating-point mode", "[hosts]") {
  using Scalar = sf::Scalar<float>;
  // 0.1 rounds up to a float and 0.7 down, as do the two integers.
  const std::vector<float> expected{1e-20F * 1e-20F, 0.1F,       0.7F,     16777220.F, 16777216.F,
                                    1.F / 3,         1e-40F,     INFINITY, 0.1F,       0.7F,
                                    16777220.F,      16777216.F, 1e-40F};
  const auto bits_of = [](const std::vector<float>& values) {
    std::vector<unsigned> bits;
    bits.reserve(values.size());
    for (const float value : values) bits.push_back(std::bit_cast<unsigned>(value));
    return bits;
  };
  for (const sf::Device& device : devices()) {
    const auto run = [&] {
      const auto program = sf::jit([](Scalar one, Scalar up, Scalar down, Scalar tie_up,
                                      Scalar tie_down, Scalar subnormal) {
        const Scalar tiny = 1e-20F;
        return sf::stack(one * (tiny * tiny), one * 0.1, sf::cast<float>(sf::Scalar<double>(0.7)),
                         one * 16777219, one * 16777217, Scalar(1) / 3, Scalar(1e-40),
                         Scalar(1e300), up, down, tie_up, tie_down, subnormal);
      });
      const decltype(program) reread(
          sf::dynamic::Program(sf::dynamic::Definition::parse(program.text())));
      return std::pair(
          program.text(),
          bits_of(reread(device.upload(1.F), 0.1, 0.7, 16777219, 16777217, 1e-40).to_vector()));
    };
    const std::string text = run().first;
    for (std::size_t mode = 0; mode < std::size(float_modes); ++mode) {
      CAPTURE(device, mode);
      CHECK(in_float_mode(float_modes[mode], run) == std::pair(text, bits_of(expected)));
    }
  }
}

TEST_CASE("short floats convert alike in any floating-point mode", "[hosts]") {
  const auto convert = [] {
    sf::BFloat16 least;
    least.bits = 1;
    return std::vector<unsigned>{sf::Half(0.1).bits,       sf::Half(0.3).bits,
                                 sf::Half(0).bits,         sf::Half(1e300).bits,
                                 sf::BFloat16(1e-40).bits, std::bit_cast<unsigned>(float{least})};
  };
  for (const auto set_mode : float_modes) {
    CHECK(in_float_mode(set_mode, convert) ==
          std::vector<unsigned>{0x2e66, 0x34cd, 0, 0x7c00, 1, 0x10000});
  }
}

TEST_CASE("the caller's rounding mode does not reach a kernel", "[hosts]") {
  const auto thirds = sf::jit([](sf::Array<float, 1> xs) { return 1.0F / xs; });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto run = [&] { return thirds(device.upload({3.0F})).to_vector().at(0); };
    CHECK(in_float_mode([] { std::fesetround(FE_DOWNWARD); }, run) == 0x1.555556p-2F);
  }
}
