// A recursive-descent parser that calls the builder as it goes, so it needs no syntax tree.
#include "examples/query/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>
#include <string_view>

namespace query {
namespace {

using segfold::Literal;
using segfold::Type;
using segfold::dynamic::Builder;
using segfold::dynamic::Primitive;
using segfold::dynamic::Reduction;
using segfold::dynamic::Value;

constexpr int max_depth = 200;  // far more than people type, and far less than the stack holds

struct Operator {
  int precedence;
  Primitive primitive;
  bool swaps_operands = false;
};

const std::map<std::string, Operator> operators = {
    {"==", {1, Primitive::equal}},     {"!=", {1, Primitive::not_equal}},
    {"<", {1, Primitive::less}},       {"<=", {1, Primitive::less_equal}},
    {">", {1, Primitive::less, true}}, {">=", {1, Primitive::less_equal, true}},
    {"+", {2, Primitive::add}},        {"-", {2, Primitive::subtract}},
    {"*", {3, Primitive::multiply}},   {"/", {3, Primitive::divide}}};
constexpr int sign_precedence = 4;

const std::map<std::string, Primitive> functions = {{"abs", Primitive::abs},
                                                    {"sqrt", Primitive::sqrt},
                                                    {"exp", Primitive::exp},
                                                    {"log", Primitive::log}};

const std::map<std::string, Reduction> aggregates = {
    {"sum", Reduction::sum}, {"product", Reduction::product}, {"min", Reduction::min},
    {"max", Reduction::max}, {"mean", Reduction::mean},       {"variance", Reduction::variance}};

struct Token {
  enum class Kind { symbol, number, function, column } kind = Kind::symbol;
  std::string text;  // empty at the end
  std::size_t position = 0;
  double number = 0;
};

[[noreturn]] void refuse(const std::string& expression, const Token& token, std::string_view why) {
  throw std::runtime_error(
      fmt::format("in \"{}\", character {}: {}", expression, token.position + 1, why));
}

bool is_name_part(unsigned char character) {
  return std::isalnum(character) != 0 || character == '_' || character > 127;
}

std::vector<Token> tokenise(const std::string& expression) {
  std::vector<Token> tokens;
  for (std::size_t at = 0; (at = expression.find_first_not_of(" \t\n", at)) != std::string::npos;) {
    const std::string_view rest = std::string_view(expression).substr(at);
    Token token = {.text = {}, .position = at};
    std::size_t length = 0;
    if (rest[0] == '[') {
      if (rest.find(']') == std::string::npos) refuse(expression, token, "this [ has no ]");
      length = rest.find(']') + 1;
      token.kind = Token::Kind::column;
    } else if ((rest[0] >= '0' && rest[0] <= '9') || rest[0] == '.') {
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), token.number);
      if (error != std::errc()) refuse(expression, token, "a double cannot hold this");
      length = end - rest.begin();
      token.kind = Token::Kind::number;
    } else if (is_name_part(rest[0])) {
      length = std::ranges::find_if_not(rest, is_name_part) - rest.begin();
      const bool is_call = rest.substr(length).starts_with('(');
      token.kind = is_call ? Token::Kind::function : Token::Kind::column;
    } else {
      length = rest.size() > 1 && operators.contains(std::string(rest.substr(0, 2))) ? 2 : 1;
    }
    token.text = rest[0] == '[' ? rest.substr(1, length - 2) : rest.substr(0, length);
    tokens.push_back(token);
    at += length;
  }
  tokens.push_back({.text = {}, .position = expression.size()});
  return tokens;
}

class Parser {
 public:
  Parser(Builder& builder, const std::string& expression, const Columns& columns)
      : builder_(builder), expression_(expression), columns_(columns) {}

  Value parse() {
    Value value = binary(0, 0);
    if (!accept("")) refuse(expression_, tokens_[next_], "expected an operator");
    if (value.rank() != 0) {
      refuse(expression_, tokens_[0], "this gives one value per row; put it inside sum() or max()");
    }
    return value;
  }

 private:
  bool accept(std::string_view symbol) {
    const bool found = tokens_[next_].kind == Token::Kind::symbol && tokens_[next_].text == symbol;
    if (found) ++next_;
    return found;
  }

  /// Operands joined by operators that bind more tightly than `precedence`.
  Value binary(int precedence, int depth) {
    Value left = operand(depth);
    while (tokens_[next_].kind == Token::Kind::symbol) {
      const auto found = operators.find(tokens_[next_].text);
      if (found == operators.end() || found->second.precedence <= precedence) break;
      ++next_;
      Value right = binary(found->second.precedence, depth + 1);
      if (found->second.swaps_operands) std::swap(left, right);
      // The cast turns a comparison into 0 or 1.
      left = builder_.cast(builder_.apply(found->second.primitive, {left, right}), Type::f64);
    }
    return left;
  }

  Value operand(int depth) {
    const Token& token = tokens_[next_];
    if (depth > max_depth) refuse(expression_, token, fmt::format("more than {} deep", max_depth));
    if (accept("-")) return builder_.apply(Primitive::negate, {binary(sign_precedence, depth + 1)});
    if (accept("(")) {
      Value inner = binary(0, depth + 1);
      if (!accept(")")) refuse(expression_, tokens_[next_], "expected an operator or )");
      return inner;
    }
    ++next_;
    switch (token.kind) {
      case Token::Kind::number: return builder_.constant(Literal::of(token.number));
      case Token::Kind::column: return columns_.at(token.text);
      case Token::Kind::function: return call(token, operand(depth + 1));
      default: refuse(expression_, token, "expected a number, a column or a function");
    }
  }

  Value call(const Token& name, const Value& argument) {
    if (functions.contains(name.text)) return builder_.apply(functions.at(name.text), {argument});
    if (name.text != "count" && !aggregates.contains(name.text)) {
      refuse(expression_, name, "no such function; --help lists them");
    }
    if (argument.rank() == 0) refuse(expression_, name, "an aggregate needs a column");
    if (name.text == "count") return builder_.cast(builder_.length(argument), Type::f64);
    return builder_.reduce({argument}, builder_.monoid(aggregates.at(name.text), {Type::f64}))[0];
  }

  Builder& builder_;
  const std::string& expression_;
  const Columns& columns_;
  std::vector<Token> tokens_ = tokenise(expression_);
  std::size_t next_ = 0;
};

}  // namespace

std::vector<std::string> columns_in(const std::string& expression) {
  std::vector<std::string> names;
  for (const Token& token : tokenise(expression)) {
    if (token.kind == Token::Kind::column) names.push_back(token.text);
  }
  return names;
}

Value build_expression(Builder& builder, const std::string& expression, const Columns& columns) {
  return Parser(builder, expression, columns).parse();
}

}  // namespace query
