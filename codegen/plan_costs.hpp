// What `explain` says of a plan's work and memory.
#pragma once

#include <map>
#include <unordered_set>

#include "codegen/stage_info.hpp"
#include "segfold/plan.hpp"

namespace segfold::codegen {

class PlanCosts {
 public:
  explicit PlanCosts(const ir::Schedule& schedule) : schedule_(schedule) {}

  /// For the plan's last stage.
  void add(const StageInfo& info, Plan& plan);
  void add(const ir::Sort& sort, Plan& plan);

 private:
  /// Bytes by memory.
  using Traffic = std::map<std::uint32_t, double>;

  std::optional<std::int64_t> most_steps(ir::Id axis) const;
  void add_traffic(Traffic reads, Traffic writes, Plan& plan);
  double points(const ir::Ids& axes) const;
  void count(ir::Id load, Traffic& traffic) const;
  double total(Traffic& traffic, std::optional<ir::Memory::Kind> kind = {}) const;

  const ir::Schedule& schedule_;
  /// What earlier stages have computed, and the most that one has moved of each argument or result.
  std::unordered_set<ir::Id> computed_;
  Traffic least_;
};

}  // namespace segfold::codegen
