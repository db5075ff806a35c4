#include "src/simulator/ptx/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ir/fail.hpp"

namespace segfold::simulator::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
         c == '%' || c == '$';
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with('"')) return std::min(text.find('"', 1), text.size() - 1) + 1;
  std::size_t length = 0;
  while (length < text.size()) {
    if (is_in_word(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::clamp<std::size_t>(length, text.empty() ? 0 : 1, text.size());
}

}  // namespace

std::string_view Tokens::next() {
  const auto skip_to = [&](std::size_t at) { rest_.remove_prefix(std::min(at, rest_.size())); };
  for (skip_to(rest_.find_first_not_of(" \t\r\n")); rest_.starts_with("//");) {
    skip_to(rest_.find('\n'));
    skip_to(rest_.find_first_not_of(" \t\r\n"));
  }
  const std::string_view token = rest_.substr(0, token_length(rest_));
  rest_.remove_prefix(token.size());
  return std::exchange(current_, token);
}

bool Tokens::accept(std::string_view token) {
  if (current_ != token) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail("the simulator found `{}` in PTX, and expected `{}`", current_, token);
}

void Tokens::skip_past(std::string_view token) {
  while (current_ != token && !current_.empty()) next();
  expect(token);
}

bool Tokens::at_number() const {
  return current_ == "-" || (!current_.empty() && is_digit(current_.front()));
}

std::uint64_t Tokens::number() {
  const bool is_negative = accept("-");
  const std::string_view token = next();
  std::string_view digits = token;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const bool is_hexadecimal = digits.size() > 2 && digits[0] == '0' && !is_digit(digits[1]);
  if (is_hexadecimal) digits.remove_prefix(2);
  std::uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, is_hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end) {
    fail("the simulator found `{}` in PTX, and expected a number", token);
  }
  return is_negative ? -value : value;
}

}  // namespace segfold::simulator::ptx
