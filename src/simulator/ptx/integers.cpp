// Integer arithmetic.
#include "src/simulator/ptx/lanewise.hpp"

namespace segfold::simulator::ptx {
namespace {

__extension__ using u128 = unsigned __int128;

template <class T>
u64 high_product(T a, T b) {
  return static_cast<u64>(u128(a) * u128(b) >> 8 * sizeof(T));
}

/// The sum and its carry.
template <class T>
Results<2> add_with_carry(T a, T b, bool carry) {
  const u128 sum = u128{a} + b + carry;
  return {static_cast<u64>(sum), static_cast<u64>(sum >> 8 * sizeof(T))};
}

/// `add.cc`, `addc` and their like, with the carry flag as one more result and source.
template <class T>
void decode_extended(Decoder& decoder, bool writes_carry) {
  const std::string_view name = decoder.name.substr(0, 3);
  std::vector<Register>& operands = decoder.statement.operands;
  if (operands.empty()) return;
  operands.insert(operands.begin() + 1, writes_carry ? special::carry : special::discarded);
  operands.push_back(name == decoder.name ? special::zero : special::carry);
  using U = std::make_unsigned_t<T>;
  if (name == "add") {
    lanewise(decoder, [](U a, U b, bool carry) { return add_with_carry(a, b, carry); });
  } else if (name == "sub") {
    lanewise(decoder, [](U a, U b, bool borrow) {
      return Results<2>{u64(a) - b - borrow, u128{a} < u128{b} + borrow};
    });
  } else if (name == "mad" && decoder.take("lo")) {
    lanewise(decoder, [](U a, U b, U c, bool carry) { return add_with_carry<U>(a * b, c, carry); });
  } else if (name == "mad" && decoder.take("hi")) {
    lanewise(decoder, [](T a, T b, U c, bool carry) {
      return add_with_carry<U>(high_product(a, b), c, carry);
    });
  }
}

/// `mad`, and `mul` as a `mad` of zero.
template <class T>
void decode_product(Decoder& decoder) {
  if (decoder.name == "mul") decoder.statement.operands.push_back(special::zero);
  if (decoder.take("lo")) {
    lanewise(decoder, [](T a, T b, u64 c) { return T(u64(a) * u64(b) + c); });
  } else if (decoder.take("wide")) {
    lanewise(decoder, [](T a, T b, u64 c) { return u64(a) * u64(b) + c; });
  } else if (decoder.take("hi")) {
    lanewise(decoder, [](T a, T b, u64 c) { return high_product(a, b) + c; });
  }
}

/// Of four bytes of `a` and of `b`, or of two halves of `a` and two bytes of `b`.
template <class A, class B, int first_of_b = 0>
void dot_product(Decoder& decoder) {
  lanewise(decoder, [](u32 a, u32 b, u32 sum) {
    for (u32 i = 0; i < sizeof(a) / sizeof(A); ++i) {
      sum += u32(A(a >> 8 * sizeof(A) * i) * B(b >> 8 * (first_of_b + i)));
    }
    return sum;
  });
}

template <class A, class B>
void decode_dot_product(Decoder& decoder) {
  using Byte = std::conditional_t<std::is_signed_v<B>, std::int8_t, std::uint8_t>;
  using Half = std::conditional_t<std::is_signed_v<A>, std::int16_t, u16>;
  if (decoder.name == "dp4a") {
    dot_product<std::conditional_t<std::is_signed_v<A>, std::int8_t, std::uint8_t>, Byte>(decoder);
  } else if (decoder.take("lo")) {
    dot_product<Half, Byte>(decoder);
  } else if (decoder.take("hi")) {
    dot_product<Half, Byte, 2>(decoder);
  }
}

template <class T>
void decode_typed(Decoder& decoder) {
  const std::string_view name = decoder.name;
  if (name == "setp") {
    decode_comparison<T>(decoder);
  } else if (name == "mul" || name == "mad") {
    decode_product<T>(decoder);
  } else if (name == "min") {
    lanewise(decoder, [](T a, T b) { return std::min(a, b); });
  } else if (name == "max") {
    lanewise(decoder, [](T a, T b) { return std::max(a, b); });
  } else if (name == "abs") {
    lanewise(decoder, [](T a) { return a > 0 ? u64(a) : -u64(a); });
  } else if (name == "div") {  // by zero, the result is unspecified
    lanewise(decoder, [](T a, T b) {
      return b == 0 ? ~u64{0} : std::is_signed_v<T> && b == T(-1) ? -u64(a) : u64(a / b);
    });
  } else if (name == "rem") {
    lanewise(decoder, [](T a, T b) {
      return b == 0 ? ~u64{0} : std::is_signed_v<T> && b == T(-1) ? 0 : u64(a % b);
    });
  }
}

}  // namespace

void decode_integer(Decoder& decoder) {
  const std::string_view name = decoder.name;
  if (const bool writes_carry = decoder.take("cc");
      writes_carry || name == "addc" || name == "subc" || name == "madc") {
    with_type<i32, u32, i64, u64>(decoder.type,
                                  [&]<class T>(T) { decode_extended<T>(decoder, writes_carry); });
  } else if (name == "add") {
    lanewise(decoder, [](u64 a, u64 b) { return a + b; });
  } else if (name == "sub") {
    lanewise(decoder, [](u64 a, u64 b) { return a - b; });
  } else if (name == "neg") {
    lanewise(decoder, [](u64 a) { return -a; });
  } else if (name == "dp4a" || name == "dp2a") {
    with_type<i32, u32>(decoder.result_type, [&]<class A>(A) {
      with_type<i32, u32>(decoder.type, [&]<class B>(B) { decode_dot_product<A, B>(decoder); });
    });
  } else {
    with_integer(decoder.type, [&]<class T>(T) { decode_typed<T>(decoder); });
  }
}

}  // namespace segfold::simulator::ptx
