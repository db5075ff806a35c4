// Every primitive and cast, for every type, on every pair of edge values. One program per type
// holds them all. Literal answers anchor the reference, and the devices must agree with both.
#include <map>
#include <string>

#include "ir/primitives.hpp"
#include "tests/language/common.hpp"

using namespace sf::test;
using sf::Type;

namespace {

constexpr Type all_types[] = {Type::boolean, Type::i8,  Type::i16, Type::i32, Type::i64,
                              Type::u8,      Type::u16, Type::u32, Type::u64, Type::f16,
                              Type::bf16,    Type::f32, Type::f64};

/// `operation(a, b)` must be `expected`. A cast is named by the type that it gives, `fma` is
/// `a * b - a`, and `select` is `a == b ? a : b`.
struct Answer {
  std::string operation;
  long double a;
  long double b;
  long double expected;
};

struct Limits {
  long double low;
  long double high;
  long double bits;
};

Limits limits_of(Type type) {
  const int bits = 8 * sf::size_of(type);
  const long double span = std::ldexp(1.0L, bits);
  const long double low = sf::is_signed(type) ? -span / 2 : 0;
  return {low, low + span - 1, static_cast<long double>(bits)};
}

std::vector<Answer> integer_answers(Type type) {
  const auto [low, high, bits] = limits_of(type);
  const long double all_ones = sf::is_signed(type) ? -1 : high;
  std::vector<Answer> answers{{"add", high, 1, low},
                              {"subtract", low, 1, high},
                              {"multiply", high, high, 1},
                              {"divide", 7, 0, 0},
                              {"divide", 7, 2, 3},
                              {"remainder", 7, 0, 0},
                              {"remainder", 7, 2, 1},
                              {"negate", low, 0, low},
                              {"negate", 1, 0, all_ones},
                              {"abs", low, 0, low},
                              {"minimum", low, high, low},
                              {"maximum", low, high, high},
                              {"bit_and", 7, 2, 2},
                              {"bit_or", 1, 2, 3},
                              {"bit_xor", 7, 2, 5},
                              {"bit_not", low, 0, high},
                              {"shift_left", 1, bits, 1},
                              {"shift_left", 1, bits + 1, 2},
                              {"shift_right", 7, bits + 1, 3},
                              {"popcount", all_ones, 0, bits},
                              {"less", low, high, 1},
                              {"less_equal", high, low, 0},
                              {"equal", high, high, 1},
                              {"not_equal", high, high, 0},
                              {"select", 1, 2, 2},
                              {"bool", high, 0, 1},
                              {"i8", all_ones, 0, -1},
                              {"u8", all_ones, 0, 255},
                              {"f32", 7, 0, 7}};
  if (sf::is_signed(type)) {
    answers.insert(answers.end(), {{"divide", low, -1, low},
                                   {"remainder", low, -1, 0},
                                   {"divide", -7, 2, -3},
                                   {"remainder", -7, 2, -1},
                                   {"shift_right", low, bits - 1, -1},
                                   {"shift_left", 1, -1, low},
                                   {"abs", -7, 0, 7},
                                   {"u64", -1, 0, 0x1p64L - 1}});
  }
  return answers;
}

std::vector<Answer> float_answers(Type type) {
  const int digits = type == Type::f32 ? 24 : 53;
  const long double tiny = std::ldexp(1.0L, type == Type::f32 ? -149 : -1074);
  const long double step = std::ldexp(1.0L, 1 - digits);
  const long double nan = no_number;
  return {{"add", tiny, tiny, 2 * tiny},
          {"add", -0.0, -0.0, -0.0},
          {"subtract", inf, inf, nan},
          {"multiply", inf, 0, nan},
          {"divide", -1, 0, -inf},
          {"divide", 0, 0, nan},
          {"negate", 0, 0, -0.0},
          {"abs", -0.0, 0, 0},
          {"minimum", 0, -0.0, -0.0},
          {"maximum", -0.0, 0, 0},
          {"minimum", 1, nan, nan},
          {"maximum", nan, 1, nan},
          {"equal", nan, nan, 0},
          {"equal", 0, -0.0, 1},
          {"not_equal", nan, nan, 1},
          {"less", -0.0, 0, 0},
          {"less_equal", nan, 1, 0},
          {"select", 0, -0.0, 0},
          {"fma", 1 + step, 1 + step, step + step * step},
          {"sqrt", -1, 0, nan},
          {"sqrt", -0.0, 0, -0.0},
          {"floor", -0.5, 0, -1},
          {"ceil", -0.5, 0, -0.0},
          {"trunc", -2.5, 0, -2},
          {"round", 2.5, 0, 2},
          {"round", 3.5, 0, 4},
          {"round", -0.5, 0, -0.0},
          {"exp", -inf, 0, 0},
          {"exp", 1000, 0, inf},
          {"exp", 0, 0, 1},
          {"exp2", 0, 0, 1},
          {"expm1", -inf, 0, -1},
          {"log", 0, 0, -inf},
          {"log", -1, 0, nan},
          {"log2", 1, 0, 0},
          {"log1p", -1, 0, -inf},
          {"sin", inf, 0, nan},
          {"cos", 0, 0, 1},
          {"tanh", -inf, 0, -1},
          {"erf", inf, 0, 1},
          {"pow", nan, 0, 1},
          {"pow", -1, 0.5, nan},
          {"atan2", 0, 1, 0},
          {"bool", nan, 0, 1},
          {"bool", -0.0, 0, 0},
          {"i32", nan, 0, 0},
          {"i32", -2.5, 0, -2},
          {"i32", 0x1p31, 0, 0x1p31L - 1},
          {"i8", 1000, 0, 127},
          {"i16", -inf, 0, -32768},
          {"u8", -1, 0, 0},
          {"u32", 0x1p31, 0, 0x1p31},
          {"i64", 0x1p63, 0, 0x1p63L - 1},
          {"u64", 0x1p63, 0, 0x1p63},
          {"u64", inf, 0, 0x1p64L - 1},
          {"f16", 65519, 0, 65504},
          {"f16", 65520, 0, inf},
          {"f16", 2049, 0, 2048},
          {"f16", 0x1p-24, 0, 0x1p-24},
          {"bf16", 257, 0, 256},
          {"bf16", 259, 0, 260},
          {"bf16", nan, 0, nan}};
}

std::vector<Answer> answers_for(Type type) {
  if (type == Type::boolean) {
    return {{"bit_and", 1, 0, 0}, {"bit_or", 1, 0, 1}, {"bit_xor", 1, 1, 0},
            {"bit_not", 1, 0, 0}, {"equal", 0, 0, 1},  {"f32", 1, 0, 1}};
  }
  if (sf::ir::class_of(type) == sf::ir::halves) {
    const bool is_half = type == Type::f16;
    const long double tiny = is_half ? 0x1p-24 : 0x1p-133;
    const long double huge = is_half ? 65504 : 0x1.fep127;
    return {{"f32", tiny, 0, tiny},   {"f64", huge, 0, huge},    {"f32", -0.0, 0, -0.0},
            {"add", huge, huge, inf}, {"add", 4096, 1, 4096},    {"multiply", 1.5, -2, -3},
            {"i8", -inf, 0, -128},    {"less", no_number, 1, 0}, {"maximum", -0.0, 0, 0}};
  }
  return sf::is_float(type) ? float_answers(type) : integer_answers(type);
}

struct Operations {
  sf::dynamic::Program program;
  std::map<std::string, std::size_t> results;
};

/// `exact` chooses between the exactly rounded primitives with the casts, and the others.
Operations operations_on(Type type, bool exact) {
  using sf::dynamic::Primitive;
  sf::dynamic::Builder builder;
  const sf::dynamic::Value a = builder.parameter(type, 1);
  const sf::dynamic::Value b = builder.parameter(type, 1);
  std::map<std::string, std::size_t> results;
  const auto add = [&](std::string_view name, const sf::dynamic::Value& value) {
    results.emplace(name, results.size());
    builder.result(value);
  };

  const sf::ir::TypeClass kind = sf::ir::class_of(type);
  for (int row = 0; row < static_cast<int>(Primitive::cast); ++row) {
    const auto primitive = static_cast<Primitive>(row);
    const sf::ir::PrimitiveInfo& info = sf::ir::info(primitive);
    if ((info.accepts & (kind == sf::ir::halves ? sf::ir::floats : kind)) == 0) continue;
    if (sf::ir::is_exactly_rounded(primitive) != exact) continue;
    sf::dynamic::Values operands{a, b};
    operands.resize(std::min(info.arity, 2));
    if (primitive == Primitive::fma) operands.push_back(builder.apply(Primitive::negate, {a}));
    if (primitive == Primitive::select) {
      operands.insert(operands.begin(), builder.apply(Primitive::equal, {a, b}));
    }
    add(info.name, builder.apply(primitive, operands));
  }
  for (const Type target : all_types) {
    if (exact) add(sf::name_of(target), builder.cast(a, target));
  }
  return {sf::dynamic::Program(builder.finish(), {.grain = -2}), results};
}

/// The answers' operands, then every pair of the values among them.
std::array<Numbers, 2> operands_of(const std::vector<Answer>& answers) {
  std::array<Numbers, 2> operands;
  Numbers distinct;
  for (const Answer& answer : answers) {
    operands[0].push_back(answer.a);
    operands[1].push_back(answer.b);
    for (const long double value : {answer.a, answer.b}) {
      const auto is_same = [&](long double seen) { return is_near(value, seen); };
      if (std::none_of(distinct.begin(), distinct.end(), is_same)) distinct.push_back(value);
    }
  }
  for (const long double a : distinct) {
    operands[0].insert(operands[0].end(), distinct.size(), a);
    operands[1].insert(operands[1].end(), distinct.begin(), distinct.end());
  }
  // Whole vectors need no code for a tail, which would triple the time to compile.
  constexpr std::size_t vector_length = 16;
  for (Numbers& operand : operands)
    operand.resize(operand.size() + (-operand.size() % vector_length));
  return operands;
}

/// Returns how many of the answers it has checked.
std::size_t check_operations(Type type, bool exact, Tolerance tolerance) {
  const auto [program, results] = operations_on(type, exact);
  const std::vector<Answer> answers = answers_for(type);
  const auto [as, bs] = operands_of(answers);
  std::size_t checked = 0;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto a = upload_as(type, device, as, {std::ssize(as)});
    const auto b = upload_as(type, device, bs, {std::ssize(bs)});
    const std::vector<sf::dynamic::Buffer> outputs = program({a, b});
    const Reference reference(program, std::array<sf::dynamic::Argument, 2>{a, b});
    CHECK(reference.difference(outputs, tolerance) == "");

    checked = 0;
    for (std::size_t i = 0; i < answers.size(); ++i) {
      const Answer& answer = answers[i];
      const auto result = results.find(answer.operation);
      if (result == results.end()) continue;
      const long double actual = numbers_of(outputs[result->second].view)[i];
      CAPTURE(answer.operation, answer.a, answer.b, answer.expected, actual);
      CHECK(is_near(actual, answer.expected));
      CHECK(is_near(reference[result->second][i], answer.expected));
      ++checked;
    }
  }
  return checked;
}

}  // namespace

TEST_CASE("every primitive holds at the edges of every type", "[primitives]") {
  for (const Type type : all_types) {
    INFO(sf::name_of(type));
    std::size_t checked = check_operations(type, true, {});
    // 4 ulp for the device and 1 for the reference.
    if (type == Type::f32) checked += check_operations(type, false, {5 * 0x1p-23, 5 * 0x1p-149});
    if (type == Type::f64) checked += check_operations(type, false, {5 * 0x1p-52, 5 * 0x1p-1074});
    CHECK(checked == answers_for(type).size());
  }
}
