// One pass over the lines. The grammar does not nest, and `Program` does the checking.
#include <algorithm>
#include <limits>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/text/line.hpp"
#include "ir/text/syntax.hpp"

namespace segfold::ir::text {
namespace {

constexpr std::uint64_t max_int32 = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t max_attribute = std::numeric_limits<std::uint32_t>::max();

std::optional<Type> scalar_type_named(std::string_view word) {
  for (int number = 0; number < static_cast<int>(Type::record); ++number) {
    if (name_of(static_cast<Type>(number)) == word) return static_cast<Type>(number);
  }
  return std::nullopt;
}

std::optional<Type> accept_type(Line& line) {
  const std::optional<Type> type = scalar_type_named(line.peek());
  if (type) line.take();
  return type;
}

std::int32_t take_attribute(Line& line, std::string_view name, std::uint64_t max) {
  const std::optional<std::uint64_t> number = line.accept_attribute(name, max);
  if (!number) line.expected(fmt::format("{}= and a number", name));
  return static_cast<std::int32_t>(*number);
}

std::pair<ElementType, std::vector<dynamic::Field>> take_element(Line& line) {
  if (const std::optional<Type> type = accept_type(line)) return {*type, {{*type, 0}}};
  if (!line.accept("record")) line.expected("a type");
  const std::int32_t bytes = take_attribute(line, "bytes", max_int32);
  std::vector<dynamic::Field> fields;
  for (std::size_t at = 0; (at = line.peek().find('@')) != std::string_view::npos;) {
    const std::optional<Type> type = scalar_type_named(line.peek().substr(0, at));
    if (!type) line.expected("a field such as f32@4");
    const auto offset = line.take_number(line.peek().substr(at + 1), bytes, "an offset");
    fields.push_back({*type, static_cast<std::int32_t>(offset)});
  }
  return {ElementType(Type::record, bytes), std::move(fields)};
}

/// A node with only its operation filled in. Those from `Op::size` on come from lowering.
Node take_operation(Line& line) {
  for (std::uint32_t index = 0; index < primitives().size(); ++index) {
    if (line.accept(primitives()[index].name)) return {.op = Op::primitive, .index = index};
  }
  for (int number = 0; number < static_cast<int>(Op::size); ++number) {
    const auto op = static_cast<Op>(number);
    if (op != Op::primitive && line.accept(name_of(op))) return {.op = op};
  }
  line.expected("an operation");
}

void take_attributes(Line& line, Node& node) {
  const Attributes names = attributes_of(node.op);
  if (const auto index = line.accept_attribute(names.index, max_attribute)) node.index = *index;
  node.immediate = line.accept_attribute(names.immediate, max_attribute).value_or(0);
  for (std::size_t bit = 0; bit < names.flags.size(); ++bit) {
    if (line.accept(names.flags[bit])) node.index |= 1U << bit;
  }
}

/// Reports an error of `check` at the position of `line`.
template <class Check>
auto checked_at(const Line& line, Check check) {
  try {
    return check();
  } catch (const Error& error) {
    line.refuse(error.what());
  }
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  std::shared_ptr<Program> parse() {
    if (rest_.size() > max_bytes) {
      Line("", 1).refuse(
          fmt::format("the text has {} bytes, and the limit is {}", rest_.size(), max_bytes));
    }
    take_header(next_line());
    Line line = next_line();
    for (; line.peek() != "end"; line = next_line()) {
      take_statement(line);
      line.finish();
    }
    checked_at(line, [&] { verify(*program_); });
    line.take();
    line.finish();
    if (line = next_line(); !line.peek().empty()) line.expected("nothing after the end");
    return program_;
  }

 private:
  /// The next line with a word on it, or an empty one at the end of the text.
  Line next_line() {
    while (true) {
      const std::string_view text = rest_.substr(0, rest_.find('\n'));
      const bool is_last = rest_.empty();
      rest_.remove_prefix(std::min(rest_.size(), text.size() + 1));
      const Line line(text, ++line_number_);
      if (is_last || !line.peek().empty()) return line;
    }
  }

  static void take_header(Line line) {
    if (!line.accept("segfold")) line.expected(fmt::format("\"segfold {}\"", version));
    if (!line.accept("1") && !line.accept(std::to_string(version))) {
      line.expected(fmt::format("version 1 or {}, which this release reads", version));
    }
    line.finish();
  }

  void take_statement(Line& line) {
    if (line.peek().starts_with('%')) return take_value(line);
    const Line at_start = line;
    if (line.accept("input")) {
      take_input(line);
      checked_at(at_start, [&] { verify(program_->parameters.back()); });
    } else if (line.accept("require")) {
      take_requirement(line);
    } else if (line.accept("output")) {
      take_output(line);
      checked_at(at_start, [&] { verify(*program_, program_->results.back()); });
    } else {
      line.expected("input, require, output, end or a %name");
    }
  }

  void take_input(Line& line) {
    Parameter parameter = {.name = line.take_string(), .is_segments = line.accept("segments")};
    if (!parameter.is_segments) {
      std::tie(parameter.element, parameter.fields) = take_element(line);
      parameter.rank = take_attribute(line, "rank", max_rank);
    }
    program_->parameters.push_back(std::move(parameter));
  }

  void take_value(Line& line) {
    if (values_.contains(line.peek())) line.expected("a name that is not defined yet");
    const std::string_view name = line.take();
    if (!line.accept("=")) line.expected("\"=\"");

    const Line at_operation = line;
    Node node = take_operation(line);
    node.type = accept_type(line).value_or(Type::record);
    if (node.op == Op::constant) {
      if (node.type == Type::record) line.expected("a type");
      const std::optional<Literal> literal = parse_literal(line.peek(), node.type);
      if (!literal) line.expected(fmt::format("a value of type {}", name_of(node.type)));
      line.take();
      node.immediate = literal->bits;
    } else {
      node.operands = take_values(line);
      take_attributes(line, node);
    }
    line.finish();
    values_[name] = checked_at(at_operation, [&] {
      const bool has_operand =
          !node.operands.empty() && (*program_)[node.operands[0]].op == Op::ragged;
      if (takes_segments(node.op) && !has_operand) {
        node.operands.insert(node.operands.begin(),
                             program_->add({Op::ragged, Type::i64, {}, node.index}));
      }
      if (takes_segments(node.op) || (node.op == Op::ragged && !node.operands.empty()))
        node.index = 0;
      return program_->add(std::move(node));
    });
  }

  void take_requirement(Line& line) {
    const auto name = std::ranges::find(requirement_names, line.peek());
    if (name == requirement_names.end()) {
      line.expected(fmt::format("one of {}", fmt::join(requirement_names, ", ")));
    }
    line.take();
    const auto kind = static_cast<Requirement::Kind>(name - requirement_names.begin());
    program_->requirements.push_back({kind, line.take_string(), take_values(line)});
  }

  void take_output(Line& line) {
    auto [element, fields] = take_element(line);
    program_->results.push_back({element, std::move(fields), take_values(line)});
  }

  Ids take_values(Line& line) const {
    Ids ids;
    for (; line.peek().starts_with('%'); line.take()) {
      const auto value = values_.find(line.peek());
      if (value == values_.end()) line.expected("a name defined on an earlier line");
      ids.push_back(value->second);
    }
    return ids;
  }

  std::string_view rest_;
  std::size_t line_number_ = 0;
  std::unordered_map<std::string_view, Id> values_;
  std::shared_ptr<Program> program_ = std::make_shared<Program>();
};

}  // namespace
}  // namespace segfold::ir::text

segfold::dynamic::Definition segfold::dynamic::Definition::parse(std::string_view text) {
  const ir::DefaultFloatMode mode;
  return Access::definition(ir::text::Parser(text).parse());
}
