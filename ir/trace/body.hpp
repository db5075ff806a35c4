// Finds variables that a loop in C++ would carry from one element to the next, as in `total += x`.
// A body is traced once, so it would see only their first value.
#pragma once

#include <cstdint>
#include <unordered_set>

namespace segfold::ir {

/// Lives while this thread traces the body of a map or a reduction. A variable is known by its
/// address and by the time at which it was last assigned.
class TracedBody {
 public:
  TracedBody();
  TracedBody(const TracedBody&) = delete;
  TracedBody& operator=(const TracedBody&) = delete;
  ~TracedBody();

  /// Time counts the bodies that have begun, on all threads.
  static std::uint64_t now();
  static void note_read(const void* variable, std::uint64_t assigned_at);
  /// Whether a body that is being traced has read the value that the variable had before it began.
  static bool would_carry(const void* variable, std::uint64_t assigned_at);

 private:
  TracedBody* outer_;
  std::uint64_t began_at_;
  std::unordered_set<const void*> read_from_outside_;
};

}  // namespace segfold::ir
