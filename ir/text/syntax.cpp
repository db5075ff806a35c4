#include "ir/text/syntax.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "ir/text/line.hpp"

namespace segfold::ir::text {
namespace {

constexpr std::string_view bits_prefix = "0x";

/// Calls `function` with a zero of the C++ type that writes `type` in decimal, if there is one.
template <class Function>
void with_number_type(Type type, Function function) {
  const auto offer = [&](auto... zeros) {
    ((type == type_of<decltype(zeros)> ? function(zeros) : void()), ...);
  };
  offer(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
        std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, float{}, double{});
}

}  // namespace

Attributes attributes_of(Op op) {
  switch (op) {
    case Op::parameter: return {"input", "field"};
    case Op::variable: return {"number"};
    case Op::component: return {"argument", "position"};
    case Op::monoid: return {.flags = {"commutative", "widens"}};
    case Op::reduce: return {.flags = {"any_order", "by_rank"}};
    case Op::sort: return {.flags = {"descending"}};
    case Op::sorted:
    case Op::result: return {"position"};
    case Op::prefix: return {"position", "exclusive"};
    case Op::extent: return {"input", "axis"};
    case Op::segment_begin:
    case Op::segment_length:
    case Op::segments_total:
    case Op::segments_last:
    case Op::ragged: return {"input"};
    default: return {};
  }
}

std::string print_literal(Literal literal) {
  if (literal.type == Type::boolean) return literal.bits != 0 ? "true" : "false";
  std::string word = fmt::format("{}{:x}", bits_prefix, literal.bits);
  with_number_type(literal.type, [&]<class T>(T) {
    if (!std::isnan(literal.as<T>())) word = fmt::format("{}", literal.as<T>());
  });
  return word;
}

std::optional<Literal> parse_literal(std::string_view word, Type type) {
  if (type == Type::boolean) {
    if (word != "true" && word != "false") return std::nullopt;
    return Literal::of(word == "true");
  }
  if (word.starts_with(bits_prefix)) {
    const auto bits = to_number<std::uint64_t>(word.substr(bits_prefix.size()), 16);
    if (!bits || std::cmp_greater(std::bit_width(*bits), 8 * size_of(type))) return std::nullopt;
    return Literal{type, *bits};
  }
  std::optional<Literal> literal;
  with_number_type(type, [&]<class T>(T) {
    if (const std::optional<T> value = to_number<T>(word)) literal = Literal::of(*value);
  });
  return literal;
}

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ' || byte == '\x7f' || byte == '"' || byte == '\\') {
      out += fmt::format("\\x{:02x}", byte);
    } else {
      out += character;
    }
  }
  return out + '"';
}

}  // namespace segfold::ir::text
