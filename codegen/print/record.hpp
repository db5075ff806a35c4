#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "segfold/types.hpp"

namespace segfold::codegen {

/// A generated struct of `Value`s, with its visitor.
class Record {
 public:
  /// In an arena, the numbered members are behind the handle `rows`.
  explicit Record(bool in_arena = false) : in_arena_(in_arena) {}

  /// Returns the member's name, which is numbered unless one is given.
  std::string add(Type type, std::string name = {});
  /// The names of the members from `first` on, as parts of `object`.
  std::vector<std::string> members_of(std::string_view object, std::size_t first,
                                      std::size_t count) const;
  std::size_t size() const { return members_.size(); }
  /// Whether no device could hold it in registers.
  bool is_huge() const;
  /// Of 8 bytes each, or 0 if it is not in an arena.
  int arena_rows() const;
  std::string print(std::string_view name) const;

 private:
  struct Member {
    Type type;
    std::string name;
    bool in_arena;
  };

  int bytes() const;
  std::string print_rows(const std::vector<Member>& widest_first) const;

  bool in_arena_;
  std::vector<Member> members_;
};

/// `static void name(f, records...)`, which makes the given calls of `f`.
std::string print_visitor(std::string_view name, const std::vector<std::string>& arguments);

}  // namespace segfold::codegen
