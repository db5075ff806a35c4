#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "segfold/error.hpp"

namespace segfold {

inline constexpr int max_rank = 6;

/// IEEE binary16. Narrowing rounds to nearest, ties to even.
struct SEGFOLD_API Half {
  std::uint16_t bits = 0;

  Half() = default;
  explicit Half(double value);
  operator float() const;  // NOLINT(google-explicit-constructor): widening is exact
};

/// The upper half of a float. Narrowing rounds to nearest, ties to even.
struct SEGFOLD_API BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(double value);
  operator float() const;  // NOLINT(google-explicit-constructor): widening is exact
};

/// `record` is a struct in memory. Traced values never have it: a struct is traced field by field.
enum class Type : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  record
};

SEGFOLD_API std::string_view name_of(Type type);

constexpr bool is_signed(Type type) { return type >= Type::i8 && type <= Type::i64; }
constexpr bool is_unsigned(Type type) { return type >= Type::u8 && type <= Type::u64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return type >= Type::f16 && type <= Type::f64; }

constexpr int size_of(Type type) {
  constexpr int sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 0};
  return sizes[static_cast<int>(type)];
}

template <class T>
inline constexpr Type type_of = [] {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return Type::boolean;
  } else if constexpr (std::is_integral_v<Plain> && sizeof(Plain) <= 8) {
    constexpr Type narrowest = std::is_signed_v<Plain> ? Type::i8 : Type::u8;
    return static_cast<Type>(static_cast<int>(narrowest) + std::countr_zero(sizeof(Plain)));
  } else {
    return std::is_same_v<Plain, Half>       ? Type::f16
           : std::is_same_v<Plain, BFloat16> ? Type::bf16
           : std::is_same_v<Plain, float>    ? Type::f32
           : std::is_same_v<Plain, double>   ? Type::f64
                                             : Type::record;
  }
}();

/// What one element of an array in memory is.
struct ElementType {
  Type type = Type::record;
  std::int32_t bytes = 0;

  constexpr ElementType() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a scalar type is an element type
  constexpr ElementType(Type scalar) : type(scalar), bytes(size_of(scalar)) {}
  constexpr ElementType(Type kind, std::int32_t size) : type(kind), bytes(size) {}
  bool operator==(const ElementType&) const = default;
};

template <class T>
inline constexpr ElementType element_type_of{type_of<T>, sizeof(T)};

/// A scalar known on the host: its bytes, zero-extended.
struct Literal {
  Type type = Type::i64;
  std::uint64_t bits = 0;

  template <class T>
  requires(type_of<T> != Type::record) static Literal of(T value) {
    Literal literal{type_of<T>};
    std::memcpy(&literal.bits, &value, sizeof(T));
    return literal;
  }

  template <class T>
  T as() const {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
  }

  bool operator==(const Literal&) const = default;
};

}  // namespace segfold
