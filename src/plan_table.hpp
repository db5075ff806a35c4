// A program's plans: one for each size class, found without lowering or hashing source.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <map>
#include <memory>
#include <unordered_map>

#include "ir/size_class.hpp"
#include "src/backend.hpp"

namespace segfold::runtime {

struct ResultShape {
  ElementType element;
  std::size_t rank;
  /// Among the outputs of the size class.
  std::size_t first_extent;
};

/// Serves every call of one size class, whose outputs are the executable's numbers and then the
/// extents of the results.
struct LoadedPlan {
  ir::SizeClass size_class;
  std::unique_ptr<const Loaded> loaded;
  std::vector<ResultShape> results;
};

/// The classes of one kind of call form a tree, in which each hangs from the guard where it parts
/// from an older one. So a search replays no step twice, however many classes there are. Any number
/// of threads may use a table.
class PlanTable {
 public:
  /// The words that are the same throughout a class.
  using Kind = std::vector<std::int64_t>;

  PlanTable() = default;
  PlanTable(const PlanTable&) = delete;
  PlanTable& operator=(const PlanTable&) = delete;
  /// Unloads the kernels, even of plans that threads still hold.
  ~PlanTable();

  /// Null if the call is in no class so far. `registers` are as for `SizeClass::replay`.
  std::shared_ptr<const LoadedPlan> find(const Kind& kind, std::vector<std::int64_t>& registers);
  /// Adds the plan of a call, unless another thread has just done so, and finds it.
  std::shared_ptr<const LoadedPlan> add(const Kind& kind, std::vector<std::int64_t>& registers,
                                        LoadedPlan plan);
  std::size_t size() const;

 private:
  struct Node;
  using Exit = ir::SizeClass::Exit;

  struct Node {
    LoadedPlan plan;
    Kind kind;
    // The rest is guarded by `table_mutex`.
    Node* parent = nullptr;
    std::map<Exit, Node*> children = {};
    std::int64_t last_use = 0;
    std::weak_ptr<Node> self = {};
  };

  /// The last class that a search tried, and where the call left it, if it did.
  struct Reached {
    std::shared_ptr<Node> node;
    std::optional<Exit> exit;
  };

  Reached search(const Kind& kind, std::vector<std::int64_t>& registers);
  /// Takes none that a thread holds, so the table has every plan that is alive, and none that is on
  /// the way to another.
  std::shared_ptr<Node> take_least_recently_used();

  // Guarded by `table_mutex`.
  std::vector<std::shared_ptr<Node>> nodes_;
  std::unordered_map<Kind, Node*, boost::hash<Kind>> roots_;
  std::int64_t uses_ = 0;
};

}  // namespace segfold::runtime
