// How each node of a program stands to data that arrives in chunks.
//
// A *chunked axis* is the outer axis of a chunked parameter, or one that filters, flattens or joins
// such an axis. A *total* is a reduction over a chunked axis, its length, its distinct keys or its
// top k. A program can be split if the chunks reach its results only through totals, and each total
// is made of elements that need nothing but their own row.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/program.hpp"

namespace segfold::ir {

struct Role {
  enum class Kind : std::uint8_t {
    value,
    /// The extent of a chunked axis. Used as a value, it is a total.
    length,
    /// A place along a chunked axis. Each chunk counts from 0, so it may only index.
    position,
    /// Segments along a chunked axis.
    segments,
  };

  Kind kind = Kind::value;
  bool reads_chunk = false;
  bool reads_total = false;
  /// Why nothing that uses the node can be split, or empty.
  std::string_view refusal = {};

  bool is_length() const { return kind == Kind::length; }
  bool is_fixed() const { return kind == Kind::value && !reads_chunk && !reads_total; }
};

class Roles {
 public:
  /// The program must be `renumbered`, so that the extent of a variable comes before it.
  Roles(const Program& program, const std::vector<bool>& is_chunked);

  const Role& operator[](Id id) const { return roles_[id]; }
  /// The role of a node where it is an ordinary operand.
  Role as_value(Id id) const;
  Id extent_of(Id variable) const { return extents_[variable]; }
  /// Whether it is a `reduce` over a chunked axis.
  bool reduces_chunks(Id id) const;
  /// Whether it is a `sort`, `group_count` or `group_key` of keys along a chunked axis.
  bool orders_chunks(Id id) const;
  /// If the node reads a chunked array at a position that a `top_k` of the chunks gives: that
  /// `sort`, and the place in it.
  std::optional<std::pair<Id, Id>> follows_top(Id id) const;

 private:
  Role classify(Id id) const;
  Role of_operands(const Node& node, std::size_t first) const;
  Role as_extent(Id id) const;
  Role binder(Id id) const;
  Role indexing(const Node& node, bool is_chunked, Role::Kind gives) const;
  Role ordering(Id id) const;
  Role total(Id id, Role parts) const;
  Role length(Id id, Role parts) const;
  bool checks_lengths(const Node& guard) const;
  bool has_chunked_rows(Id array) const;

  const Program& program_;
  const std::vector<bool>& is_chunked_;
  std::vector<Role> roles_;
  /// By variable: the extent that it ranges over.
  Ids extents_;
};

}  // namespace segfold::ir
