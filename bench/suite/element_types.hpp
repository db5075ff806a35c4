// The element types that the suite uses, for host code.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <type_traits>

#include "segfold/types.hpp"

namespace segfold::bench {

/// Calls `function` with a zero of the C++ type.
template <class Function>
decltype(auto) with_element_type(Type type, Function function) {
  switch (type) {
    case Type::u8: return function(std::uint8_t{});
    case Type::i32: return function(std::int32_t{});
    case Type::i64: return function(std::int64_t{});
    case Type::u64: return function(std::uint64_t{});
    case Type::f16: return function(Half{});
    case Type::f32: return function(float{});
    case Type::f64: return function(double{});
    default: throw Error("no benchmark uses " + std::string(name_of(type)));
  }
}

// `Half`'s own conversions are calls into the library. These are for finite values only, and in
// return the compiler can inline and vectorise them.

template <class T>
auto widen(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    const std::uint32_t bits = value.bits;
    return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f;
  } else {
    return value;
  }
}

template <class T, class Wide>
T narrow(Wide value) {
  if constexpr (std::is_same_v<T, Half>) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value) * 0x1p-112f);
    const std::uint32_t rounded = (bits & 0x7fffffff) + 0xfff + (bits >> 13 & 1);
    return std::bit_cast<Half>(static_cast<std::uint16_t>((bits >> 16 & 0x8000) | rounded >> 13));
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace segfold::bench
