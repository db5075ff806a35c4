#include "ir/trace/body.hpp"

#include <atomic>
#include <utility>

namespace segfold::ir {
namespace {

std::atomic<std::uint64_t> bodies_begun;
thread_local TracedBody* innermost = nullptr;

}  // namespace

TracedBody::TracedBody() : outer_(std::exchange(innermost, this)), began_at_(++bodies_begun) {}

TracedBody::~TracedBody() { innermost = outer_; }

std::uint64_t TracedBody::now() { return bodies_begun; }

void TracedBody::note_read(const void* variable, std::uint64_t assigned_at) {
  for (auto* body = innermost; body != nullptr && body->began_at_ > assigned_at;
       body = body->outer_) {
    body->read_from_outside_.insert(variable);
  }
}

bool TracedBody::would_carry(const void* variable, std::uint64_t assigned_at) {
  for (auto* body = innermost; body != nullptr && body->began_at_ > assigned_at;
       body = body->outer_) {
    if (body->read_from_outside_.contains(variable)) return true;
  }
  return false;
}

}  // namespace segfold::ir
