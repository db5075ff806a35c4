#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace segfold::ir::text {

/// Empty unless the whole of `word` is a number that a `T` holds.
template <class T, class... Base>
std::optional<T> to_number(std::string_view word, Base... base) {
  T value{};
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value, base...);
  if (stop != end || error != std::errc()) return std::nullopt;
  return value;
}

/// Reads the words of one line from left to right. Its errors say where it stands.
class Line {
 public:
  Line(std::string_view text, std::size_t number);

  /// The next word. Empty at the end of the line or at a comment.
  std::string_view peek() const { return word_; }
  std::string_view take();
  /// Takes the next word if it is `word`.
  bool accept(std::string_view word);
  /// `digits` is part of the next word, and `what` describes it.
  std::uint64_t take_number(std::string_view digits, std::uint64_t max, std::string_view what);
  /// Takes the next word if it is `name=number`.
  std::optional<std::uint64_t> accept_attribute(std::string_view name, std::uint64_t max);
  std::string take_string();
  void finish() const;

  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  void move_to(std::size_t position);

  std::string_view text_;
  std::size_t number_;
  std::size_t position_ = 0;
  std::string_view word_;
};

}  // namespace segfold::ir::text
