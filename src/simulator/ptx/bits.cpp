// Moves, logic, and instructions on bit fields.
#include "src/simulator/ptx/lanewise.hpp"

namespace segfold::simulator::ptx {
namespace {

constexpr u64 low_bits(u32 count) { return count < 64 ? (u64{1} << count) - 1 : ~u64{0}; }

/// `mov`, which may split a value into a vector of its parts, or join one.
template <class T>
void decode_vector_move(Decoder& decoder) {
  static constexpr u32 half = 4 * sizeof(T), quarter = 2 * sizeof(T);
  static constexpr u64 in_half = low_bits(half), in_quarter = low_bits(quarter);
  const int results = decoder.statement.first_operand_size;
  if (results == 2) {
    lanewise(decoder, [](u64 a) { return Results<2>{a, a >> half}; });
  } else if (results == 4) {
    lanewise(decoder, [](u64 a) {
      return Results<4>{a, a >> quarter, a >> half, a >> (half + quarter)};
    });
  } else if (decoder.statement.operands.size() == 3) {
    lanewise(decoder, [](u64 a, u64 b) { return (a & in_half) | b << half; });
  } else {
    lanewise(decoder, [](u64 a, u64 b, u64 c, u64 d) {
      return (a & in_quarter) | (b & in_quarter) << quarter | (c & in_quarter) << half |
             d << (half + quarter);
    });
  }
}

template <class T>
T extract_field(T value, u32 position, u32 length) {
  constexpr u32 top = 8 * sizeof(T) - 1;
  if (length == 0) return 0;
  const u64 kept = position > top ? 0 : low_bits(std::min(length, top + 1 - position));
  const bool is_negative =
      std::is_signed_v<T> && (u64(value) >> std::min(position + length - 1, top) & 1) != 0;
  return T((u64(value) >> (position & 63) & kept) | (is_negative ? ~kept : 0));
}

/// The position of the highest bit that is not a sign bit, or -1.
template <class T>
u32 highest_bit(T value) {
  if constexpr (std::is_signed_v<T>) value = value < 0 ? ~value : value;
  return std::bit_width(std::make_unsigned_t<T>(value)) - 1;
}

u32 permute_bytes(u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const u32 selector = selectors >> 4 * i;
    const u32 byte = (u64{high} << 32 | low) >> 8 * (selector & 7) & 255;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

template <class T>
void decode_shift(Decoder& decoder) {
  static constexpr u32 width = 8 * sizeof(T);
  if (decoder.name == "shl") {
    lanewise(decoder, [](u64 a, u32 count) { return count < width ? a << count : 0; });
  } else if (decoder.name == "shr") {
    lanewise(decoder, [](T a, u32 count) {
      return T(count < width || std::is_signed_v<T> ? a >> std::min(count, width - 1) : 0);
    });
  }
}

template <class T>
void decode_field(Decoder& decoder) {
  using Unsigned = std::make_unsigned_t<T>;
  static constexpr u32 width = 8 * sizeof(T);
  const std::string_view name = decoder.name;
  if (name == "popc") {
    lanewise(decoder, [](Unsigned a) { return std::popcount(a); });
  } else if (name == "clz") {
    lanewise(decoder, [](Unsigned a) { return std::countl_zero(a); });
  } else if (name == "bfind" && decoder.take("shiftamt")) {
    lanewise(decoder, [](T a) { return highest_bit(a) == ~0U ? ~0U : width - 1 - highest_bit(a); });
  } else if (name == "bfind") {
    lanewise(decoder, [](T a) { return highest_bit(a); });
  } else if (name == "brev") {
    lanewise(decoder, [](u64 a) {
      u64 reversed = 0;
      for (u32 bit = 0; bit < width; ++bit) reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    });
  } else if (name == "bfe") {
    lanewise(decoder, [](T a, std::uint8_t position, std::uint8_t length) {
      return extract_field(a, position, length);
    });
  } else if (name == "bfi") {
    lanewise(decoder, [](u64 field, u64 base, std::uint8_t position, std::uint8_t length) {
      if (position >= width) return base;
      const u64 replaced = low_bits(length) << position;
      return (base & ~replaced) | (field << position & replaced);
    });
  }
}

template <bool clamps>
void decode_funnel_shift(Decoder& decoder) {
  static constexpr auto limited = [](u32 count) {
    return clamps ? std::min(count, 32U) : count & 31;
  };
  if (decoder.take("l")) {
    lanewise(decoder, [](u32 low, u64 high, u32 count) {
      return (high << 32 | low) << limited(count) >> 32;
    });
  } else if (decoder.take("r")) {
    lanewise(decoder,
             [](u32 low, u64 high, u32 count) { return (high << 32 | low) >> limited(count); });
  }
}

}  // namespace

void decode_bits(Decoder& decoder) {
  const std::string_view name = decoder.name;
  if (name == "mov" && decoder.statement.operands.size() > 2) {
    with_type<u16, u32, u64>(decoder.type, [&]<class T>(T) { decode_vector_move<T>(decoder); });
  } else if (name == "mov" || name == "cvta") {
    // An address is the same in every state space.
    if (name == "cvta") decoder.ignore({"to", "global", "shared", "local", "param", "const"});
    lanewise(decoder, [](u64 a) { return a; });
  } else if (name == "selp") {
    lanewise(decoder, [](u64 a, u64 b, u64 first) { return b ^ ((a ^ b) & -(first & 1)); });
  } else if (name == "and") {
    lanewise(decoder, [](u64 a, u64 b) { return a & b; });
  } else if (name == "or") {
    lanewise(decoder, [](u64 a, u64 b) { return a | b; });
  } else if (name == "xor") {
    lanewise(decoder, [](u64 a, u64 b) { return a ^ b; });
  } else if (name == "not") {
    lanewise(decoder, [](u64 a) { return ~a; });
  } else if (name == "prmt") {
    lanewise(decoder, [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
  } else if (name == "shf") {
    if (decoder.take("clamp")) return decode_funnel_shift<true>(decoder);
    if (decoder.take("wrap")) return decode_funnel_shift<false>(decoder);
  } else {
    with_integer(decoder.type, [&]<class T>(T) { decode_shift<T>(decoder); });
    with_type<i32, u32, i64, u64>(decoder.type, [&]<class T>(T) { decode_field<T>(decoder); });
  }
}

}  // namespace segfold::simulator::ptx
