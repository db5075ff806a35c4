// Finds variables that a loop in C++ would carry from one element to the next, as in `total += x`.
// A body is traced once, so it would see only their first value.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "ir/program.hpp"

namespace segfold::ir {

/// Lives while this thread traces the body of a map or a reduction. A variable is known by its
/// address and by the time at which it was last assigned.
class TracedBody {
 public:
  /// `indices` are the variables that it binds.
  TracedBody(const Program& program, const Ids& indices);
  TracedBody(const TracedBody&) = delete;
  TracedBody& operator=(const TracedBody&) = delete;
  ~TracedBody();

  /// Time counts the bodies that have begun, on all threads.
  static std::uint64_t now();
  static void note_read(const void* variable, std::uint64_t assigned_at);
  /// Whether a body that is being traced has read the value that the variable had before it began.
  static bool would_carry(const void* variable, std::uint64_t assigned_at);

  // A variable that is made in a body must end there too, if it depends on the element.
  static void note_made(const void* variable);
  static void note_assigned(const void* variable, const dynamic::Values& values);
  static void note_destroyed(const void* variable);
  /// Throws if one has survived, in a container from outside. Hands the others to the outer body.
  void finish();
  [[noreturn]] static void refuse();

 private:
  TracedBody* outer_;
  std::uint64_t began_at_;
  std::unordered_set<const void*> read_from_outside_;
  const Program& program_;
  Id first_index_;
  /// The live variables that were made in it, each with the newest bound variable that it uses.
  std::unordered_map<const void*, Id> made_;
};

}  // namespace segfold::ir
