#include "ir/text/line.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/text/syntax.hpp"

namespace segfold::ir::text {
namespace {

constexpr std::string_view blanks = " \t\r";
constexpr std::string_view word_ends = " \t\r#";

}  // namespace

Line::Line(std::string_view text, std::size_t number) : text_(text), number_(number) { move_to(0); }

void Line::move_to(std::size_t position) {
  position_ = std::min(text_.find_first_not_of(blanks, position), text_.size());
  word_ = text_.substr(position_, text_.find_first_of(word_ends, position_) - position_);
}

std::string_view Line::take() {
  const std::string_view word = word_;
  move_to(position_ + word.size());
  return word;
}

bool Line::accept(std::string_view word) {
  if (word.empty() || word_ != word) return false;
  take();
  return true;
}

std::uint64_t Line::take_number(std::string_view digits, std::uint64_t max, std::string_view what) {
  const auto number = to_number<std::uint64_t>(digits);
  if (!number || *number > max) expected(fmt::format("{} from 0 to {}", what, max));
  take();
  return *number;
}

std::optional<std::uint64_t> Line::accept_attribute(std::string_view name, std::uint64_t max) {
  if (name.empty() || !word_.starts_with(name) || !word_.substr(name.size()).starts_with('=')) {
    return std::nullopt;
  }
  return take_number(word_.substr(name.size() + 1), max, name);
}

std::string Line::take_string() {
  if (!word_.starts_with('"')) expected("a name in double quotes");
  const std::size_t end = text_.find('"', position_ + 1);
  if (end == std::string_view::npos) refuse("this string has no closing quote");

  std::string text;
  for (++position_; position_ < end; ++position_) {
    if (text_[position_] != '\\') {
      text += text_[position_];
      continue;
    }
    const std::string_view escape = text_.substr(position_, 4);
    const auto byte = escape.starts_with("\\x") ? to_number<std::uint8_t>(escape.substr(2), 16)
                                                : std::optional<std::uint8_t>();
    if (!byte) refuse("a backslash must be followed by x and two hexadecimal digits");
    text += static_cast<char>(*byte);
    position_ += escape.size() - 1;
  }
  move_to(end + 1);
  return text;
}

void Line::finish() const {
  if (!word_.empty()) expected("the end of the line");
}

void Line::expected(std::string_view what) const {
  constexpr std::size_t longest_shown = 40;
  refuse(fmt::format("expected {}, found {}", what,
                     word_.empty() ? "nothing" : quoted(word_.substr(0, longest_shown))));
}

void Line::refuse(std::string_view reason) const {
  fail("parse: line {}, column {}: {}", number_, position_ + 1, reason);
}

}  // namespace segfold::ir::text
