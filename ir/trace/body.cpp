#include "ir/trace/body.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "ir/fail.hpp"

namespace segfold::ir {
namespace {

std::atomic<std::uint64_t> bodies_begun;
thread_local TracedBody* innermost = nullptr;

}  // namespace

TracedBody::TracedBody(const Program& program, const Ids& indices)
    : outer_(std::exchange(innermost, this)),
      began_at_(++bodies_begun),
      program_(program),
      first_index_(indices.empty() ? no_node : indices.front()) {}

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

void TracedBody::note_made(const void* variable) {
  if (innermost != nullptr) innermost->made_[variable] = 0;
}

void TracedBody::note_assigned(const void* variable, const dynamic::Values& values) {
  for (auto* body = innermost; body != nullptr; body = body->outer_) {
    const auto made = body->made_.find(variable);
    if (made == body->made_.end()) continue;
    made->second = 0;
    for (const dynamic::Value& value : values) {
      const Id node = dynamic::Access::node_in(body->program_, value);
      if (node == no_node) continue;
      for (const Id bound : body->program_.graph().free(node))
        made->second = std::max(made->second, bound);
    }
  }
}

void TracedBody::note_destroyed(const void* variable) {
  for (auto* body = innermost; body != nullptr; body = body->outer_) body->made_.erase(variable);
}

void TracedBody::finish() {
  for (const auto& [variable, newest] : made_) {
    if (newest != 0 && newest >= first_index_) refuse();
  }
  if (outer_ != nullptr) outer_->made_.merge(made_);
}

void TracedBody::refuse() {
  fail(
      "a function given to map, loop or a monoid changes a traced variable from outside it. The "
      "function is traced once for all elements, so nothing carries from one to the next. For a "
      "total use a reduction, such as sf::sum, and for a running total sf::scan. What a loop "
      "changes belongs in its state");
}

}  // namespace segfold::ir
