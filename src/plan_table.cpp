#include "src/plan_table.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "src/once_map.hpp"

namespace segfold::runtime {
namespace {

/// Bounds the memory of a program whose calls keep falling in new classes.
constexpr std::size_t most_plans = 1024;

template <class Map>
typename Map::mapped_type find_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : nullptr;
}

}  // namespace

PlanTable::~PlanTable() {
  for (const std::shared_ptr<Node>& node : nodes_) node->plan.loaded.reset();
}

std::size_t PlanTable::size() const {
  const std::lock_guard lock(table_mutex());
  return nodes_.size();
}

PlanTable::Reached PlanTable::search(const Kind& kind, std::vector<std::int64_t>& registers) {
  Reached reached;
  do {
    {
      const std::lock_guard lock(table_mutex());
      Node* next =
          reached.node ? find_in(reached.node->children, *reached.exit) : find_in(roots_, kind);
      if (next == nullptr) break;
      next->last_use = ++uses_;
      reached.node = next->self.lock();
    }
    reached.exit =
        reached.node->plan.size_class.replay(registers, reached.exit ? reached.exit->step + 1 : 0);
  } while (reached.exit);
  return reached;
}

std::shared_ptr<const LoadedPlan> PlanTable::find(const Kind& kind,
                                                  std::vector<std::int64_t>& registers) {
  const auto [node, exit] = search(kind, registers);
  if (!node || exit) return nullptr;
  return {node, &node->plan};
}

std::shared_ptr<const LoadedPlan> PlanTable::add(const Kind& kind,
                                                 std::vector<std::int64_t>& registers,
                                                 LoadedPlan plan) {
  const auto made = std::make_shared<Node>(Node{std::move(plan), kind});
  made->self = made;
  std::shared_ptr<Node> dropped;  // destroyed after the lock is released
  while (true) {
    const auto [node, exit] = search(kind, registers);
    if (node && !exit) return {node, &node->plan};
    if (node && !made->plan.size_class.continues(node->plan.size_class, *exit))
      fail("internal error: a plan depends on a size that it has no guard for");

    const std::lock_guard lock(table_mutex());
    Node*& link = node ? node->children[*exit] : roots_[kind];
    if (link != nullptr) continue;
    link = made.get();
    made->parent = node.get();
    if (nodes_.size() >= most_plans) dropped = take_least_recently_used();
    nodes_.push_back(made);
  }
}

std::shared_ptr<PlanTable::Node> PlanTable::take_least_recently_used() {
  // Repeated calls leave no trace here, but their threads hold their plans.
  const auto recency = [](const std::shared_ptr<Node>& node) {
    return std::pair(node.use_count() > 1 || !node->children.empty(), node->last_use);
  };
  const auto oldest = std::ranges::min_element(nodes_, {}, recency);
  if (recency(*oldest).first) return nullptr;
  std::shared_ptr<Node> taken = std::move(*oldest);
  nodes_.erase(oldest);
  const auto is_taken = [&](const auto& link) { return link.second == taken.get(); };
  if (taken->parent != nullptr) {
    std::erase_if(taken->parent->children, is_taken);
  } else {
    roots_.erase(taken->kind);
  }
  return taken;
}

}  // namespace segfold::runtime
