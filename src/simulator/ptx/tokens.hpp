#pragma once

#include <cstdint>
#include <string_view>

namespace segfold::simulator::ptx {

/// PTX as words, strings and single marks, without its comments. Empty at the end of the text.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { next(); }

  std::string_view peek() const { return current_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Passes everything up to and including `token`.
  void skip_past(std::string_view token);

  bool at_number() const;
  /// An integer, or the bits of a float.
  std::uint64_t number();
  int small_number() { return static_cast<int>(number()); }

 private:
  std::string_view rest_;
  std::string_view current_;
};

}  // namespace segfold::simulator::ptx
