// Makes an instruction from a function of one lane's typed operands.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "src/simulator/ptx/decoder.hpp"

namespace segfold::simulator::ptx {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

template <class T>
T from_bits(u64 bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, u32, u64>>(bits));
  } else {
    return static_cast<T>(std::is_same_v<T, bool> ? bits & 1 : bits);
  }
}

/// Integers are extended by their own sign. Single precision has one NaN.
template <class T>
u64 to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return value != value ? 0x7fffffffU : std::bit_cast<u32>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<u64>(value);
  } else {
    return static_cast<u64>(value);
  }
}

/// `.ftz`: a subnormal becomes a zero of its sign.
template <class T>
T flushed(T value, bool flushes = true) {
  if constexpr (std::is_floating_point_v<T>) {
    if (flushes && std::abs(value) < std::numeric_limits<T>::min())
      return std::copysign(T(0), value);
  }
  return value;
}

/// A function with several results returns this.
template <std::size_t count>
using Results = std::array<u64, count>;

namespace detail {

template <class T>
Results<1> results_of(T value, const Instruction& instruction) {
  if constexpr (std::is_floating_point_v<T>) {
    if (instruction.saturates) value = value > 0 ? std::min(value, T(1)) : T(0);
  }
  return {to_bits(flushed(value, instruction.flushes))};
}

template <std::size_t count>
Results<count> results_of(Results<count> values, const Instruction& /*instruction*/) {
  return values;
}

template <class Function, class Result, class... Sources, std::size_t... index>
void define_lanewise(Decoder& decoder, Result (* /*signature*/)(Sources...),
                     std::index_sequence<index...> /*of_sources*/) {
  constexpr int results = std::tuple_size_v<decltype(results_of(Result(), {}))>;
  decoder.define(Kind::compute, results, sizeof...(Sources));
  decoder.instruction.compute = [](const Instruction& instruction, const Registers& registers,
                                   Mask mask) {
    const std::array sources{registers[instruction.operands[results + index]].data()...};
    if constexpr (std::is_arithmetic_v<Result>) {
      // The usual case, in a form that the host's compiler vectorises.
      if (mask == all_lanes && !instruction.flushes && !instruction.saturates) {
        Lanes values;
        for (int lane = 0; lane < warp_size; ++lane) {
          values[lane] = to_bits(Function()(from_bits<Sources>(sources[index][lane])...));
        }
        registers.own[instruction.operands[0]] = values;
        return;
      }
    }
    for_lanes(mask, [&](int lane) {
      const auto values = results_of(
          Function()(flushed(from_bits<Sources>(sources[index][lane]), instruction.flushes)...),
          instruction);
      for (int i = 0; i < results; ++i) registers.own[instruction.operands[i]][lane] = values[i];
    });
  };
}

template <class Result, class... Sources>
std::index_sequence_for<Sources...> indices_of(Result (*)(Sources...));

}  // namespace detail

/// `function` is a lambda that captures nothing.
template <class Function>
void lanewise(Decoder& decoder, Function function) {
  detail::define_lanewise<Function>(decoder, +function, decltype(detail::indices_of(+function))());
}

template <class T>
inline constexpr Type type_of = {std::is_floating_point_v<T> ? 'f'
                                 : std::is_signed_v<T>       ? 's'
                                                             : 'u',
                                 sizeof(T)};

/// Calls `visit(T())` if `type` is one of `Types`. Bit types count as unsigned.
template <class... Types, class Visit>
void with_type(Type type, Visit visit) {
  if (type.kind == 'b') type.kind = 'u';
  ((type == type_of<Types> ? visit(Types()) : void()), ...);
}

template <class Visit>
void with_integer(Type type, Visit visit) {
  with_type<std::int16_t, u16, i32, u32, i64, u64>(type, visit);
}

/// `.rn` and the like. Says whether there was one.
inline bool take_rounding(Decoder& decoder) {
  const auto mode = decoder.take_one<int>(
      {{"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}});
  decoder.instruction.rounding = mode.value_or(FE_TONEAREST);
  return mode.has_value();
}

/// The ordered comparisons of `setp`.
template <class T>
void decode_comparison(Decoder& decoder) {
  if (decoder.take("eq")) return lanewise(decoder, [](T a, T b) { return a == b; });
  if (decoder.take("ne")) return lanewise(decoder, [](T a, T b) { return a < b || a > b; });
  if (decoder.take("lt")) return lanewise(decoder, [](T a, T b) { return a < b; });
  if (decoder.take("le")) return lanewise(decoder, [](T a, T b) { return a <= b; });
  if (decoder.take("gt")) return lanewise(decoder, [](T a, T b) { return a > b; });
  if (decoder.take("ge")) return lanewise(decoder, [](T a, T b) { return a >= b; });
}

}  // namespace segfold::simulator::ptx
