#include <fmt/format.h>

#include <limits>
#include <set>

#include "ir/text/syntax.hpp"
#include "segfold/dynamic/program.hpp"
#include "tests/fuzz/samples.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

using dynamic::Definition;

/// Compares two graphs below `a` and `b`, and notes the pairs of nodes that it visits.
void check_same(const ir::Program& first, ir::Id a, const ir::Program& second, ir::Id b,
                std::set<std::pair<ir::Id, ir::Id>>& visited) {
  if (!visited.emplace(a, b).second) return;
  ir::Node expected = first[a];
  REQUIRE(second[b].operands.size() == expected.operands.size());
  expected.operands = second[b].operands;
  REQUIRE(second[b] == expected);
  for (std::size_t i = 0; i < expected.operands.size(); ++i) {
    check_same(first, first[a].operands[i], second, second[b].operands[i], visited);
  }
}

TEST_CASE("Every operation survives printing and parsing") {
  std::set<ir::Op> seen;
  for (const auto& [name, definition] : sample_programs()) {
    INFO(definition.text());
    const Definition parsed = Definition::parse(definition.text());
    CHECK(parsed.text() == definition.text());

    const ir::Program& first = dynamic::Access::program(definition);
    const ir::Program& second = dynamic::Access::program(parsed);
    std::set<std::pair<ir::Id, ir::Id>> visited;
    const auto check_values = [&](const auto& before, const auto& after) {
      REQUIRE(before.size() == after.size());
      for (std::size_t i = 0; i < before.size(); ++i) {
        for (std::size_t k = 0; k < before[i].values.size(); ++k) {
          check_same(first, before[i].values[k], second, after[i].values.at(k), visited);
        }
      }
    };
    check_values(first.results, second.results);
    check_values(first.requirements, second.requirements);
    for (const auto& pair : visited) seen.insert(first[pair.first].op);
  }
  for (int op = 0; op < static_cast<int>(ir::Op::size); ++op) {
    INFO(name_of(static_cast<ir::Op>(op)));
    CHECK(seen.contains(static_cast<ir::Op>(op)));
  }
}

TEST_CASE("Constants are written readably, and read back bit for bit") {
  using Float = std::numeric_limits<float>;
  const std::vector<std::pair<Literal, std::string>> spellings = {
      {Literal::of(true), "true"},
      {Literal::of(std::int8_t{-128}), "-128"},
      {Literal::of(std::uint8_t{65}), "65"},
      {Literal::of(std::numeric_limits<std::int64_t>::min()), "-9223372036854775808"},
      {Literal::of(~std::uint64_t{0}), "18446744073709551615"},
      {Literal::of(0.1F), "0.1"},
      {Literal::of(1 + Float::epsilon()), "1.0000001"},
      {Literal::of(-0.0), "-0"},
      {Literal::of(Float::denorm_min()), "1e-45"},
      {Literal::of(std::numeric_limits<double>::denorm_min()), "5e-324"},
      {Literal::of(-Float::infinity()), "-inf"},
      {Literal{Type::f32, 0xffc00123}, "0xffc00123"},
      {Literal::of(Half(1)), "0x3c00"}};
  for (const auto& [literal, word] : spellings) {
    INFO(word);
    CHECK(ir::text::print_literal(literal) == word);
    CHECK((ir::text::parse_literal(word, literal.type) == literal));
  }
}

TEST_CASE("Text written by hand runs") {
  const dynamic::Program digits(
      Definition::parse("# Comments, blank lines and either kind of line end are fine.\r\n\r\n"
                        "segfold 1\r\n"
                        "input \"two # words\" i64 rank=0\n"
                        "  %x = parameter i64  # attributes default to 0\n"
                        "%ten = constant i64 0xa\n"
                        "%tens = multiply i64\t%x %ten\n"
                        "output i64 %tens\n"
                        "end"));
  std::int64_t result = 0;
  digits({Literal::of(std::int64_t{7})})[0].view.download(&result);
  CHECK(result == 70);
}

TEST_CASE("Errors in text give the line, the column and the cause") {
  const std::vector<std::pair<std::string, std::string>> statements = {
      {"frobnicate", "column 1: expected input, require, output, end or a %name"},
      {"%y add", "column 4: expected \"=\", found \"add\""},
      {"%x = constant i32 1", "column 1: expected a name that is not defined yet"},
      {"%y = sqr f32 %x", "column 6: expected an operation, found \"sqr\""},
      {"%y = load f32 %x", "column 6: expected an operation"},
      {"%y = add f32 %x %y", "column 17: expected a name defined on an earlier line"},
      {"%y = add f32 %x", "column 6: add takes 2 operands, not 1"},
      {"%y = add i32 %x %x", "column 6: add: the result is f32, not i32"},
      {"%y = add f32 %x %x axis=1", "column 20: expected the end of the line"},
      {"%y = constant i8 128", "column 18: expected a value of type i8"},
      {"%y = constant u8 0x100", "column 18: expected a value of type u8"},
      {"%y = constant f32 1e39", "column 19: expected a value of type f32"},
      {"%y = constant 1", "column 15: expected a type"},
      {"%y = parameter f32 input=4294967296", "column 20: expected input from 0 to 4294967295"},
      {"%y = parameter f32 input=1", "column 6: parameter: no such parameter"},
      {"input \"y\" f32 rank=7", "column 15: expected rank from 0 to 6"},
      {"input \"y\" f32", "column 14: expected rank= and a number, found nothing"},
      {"input \"y f32", "column 7: this string has no closing quote"},
      {"input \"a\\n\" segments", "column 9: a backslash must be followed by x"},
      {"input \"y\" record bytes=8 f32@2 rank=1", "column 1: the field at offset 2"},
      {"require nothing", "column 9: expected one of equal_extents"},
      {"output i32 %x", "column 1: field 0 of a result has the wrong type"},
      {"end", "column 1: a program needs at least one result"},
      {"\x1b[2J", "column 1: expected input, require, output, end or a %name, found \"\\x1b[2J\""}};
  for (const auto& [statement, message] : statements) {
    CHECK_THROWS_WITH(Definition::parse("segfold 1\ninput \"x\" f32 rank=0\n%x = parameter f32\n" +
                                        statement + "\noutput f32 %x\nend\n"),
                      mentions("line 4, " + message));
  }
  CHECK_THROWS_WITH(Definition::parse(""), mentions("line 1, column 1: expected \"segfold 2\""));
  CHECK_THROWS_WITH(Definition::parse("segfold 3"), mentions("column 9: expected version 1"));
  CHECK_THROWS_WITH(Definition().text(), mentions("empty"));
}

TEST_CASE("Text that is cut short or runs on is refused") {
  const std::string text = sample_programs().at("keyed").text();
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    CHECK_THROWS_AS(Definition::parse(text.substr(0, size)), Error);
  }
  CHECK_THROWS_WITH(Definition::parse(text + text), mentions("nothing after the end"));
}

TEST_CASE("Text past the limits of size and nesting is refused") {
  CHECK_THROWS_WITH(Definition::parse(std::string(ir::text::max_bytes + 1, ' ')),
                    mentions("the limit is 134217728"));

  std::string text = "segfold 1\n%sum0 = constant i64 0\n";
  for (std::size_t depth = 0; depth < 1000; ++depth) {
    text += fmt::format("%i{0} = variable i64 number={0}\n%sum{1} = add i64 %sum{0} %i{0}\n", depth,
                        depth + 1);
  }
  CHECK_THROWS_WITH(Definition::parse(text),
                    mentions(fmt::format("line {},", 2 * ir::max_nesting + 4)));
}

TEST_CASE("A chain of 100,000 operations prints and parses") {
  constexpr int length = 100'000;
  std::string text = "segfold 1\ninput \"x\" f32 rank=0\n%0 = parameter f32 input=0 field=0\n";
  for (int i = 0; i < length; ++i) text += fmt::format("%{} = sin f32 %{}\n", i + 1, i);
  text += fmt::format("output f32 %{}\nend\n", length);
  CHECK((Definition::parse(text).text() == text));
}

}  // namespace
}  // namespace segfold::test
