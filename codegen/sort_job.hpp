// A sort, as the back ends' planners take it.
#pragma once

#include "codegen/common/kernels/sort.hpp"
#include "codegen/stage_plan.hpp"

namespace segfold::codegen {

struct SortJob {
  /// Ascending, of one array.
  SortJob(Type key_type, Word keys, Size length);
  SortJob(const ir::Sort& sort, const ir::Schedule& schedule, const ir::Call& call);

  static bool has(Word address) { return address.slot != slot::zero; }
  sf::SortWindow window() const { return sf::SortWindow(rows.window.offset.specialise()); }
  Size row_count() const { return rows.copies.offset * rows.segments.offset; }
  /// The most keys of one row, and of all.
  Size length() const { return rows.length.offset; }
  Size total() const { return rows.copies.offset * length(); }
  /// What holds a key, or a position within a row.
  int word_bytes() const { return size_of(type) == 8 || length() > UINT32_MAX ? 8 : 4; }
  /// With the `Config` that `sf::SortKeys` takes.
  Kernel kernel(std::string_view header, std::string_view name) const;

  Type type;
  sf::SortRows<Word> rows;
};

// Each back end adds the launches and scratch memory of a sort to a plan, and returns what it
// chose.
namespace cuda {
std::string plan_sort(const SortJob& job, const Gpu& gpu, const Options& options, StagePlan& plan);
}
namespace cpu {
std::string plan_sort(const SortJob& job, const Cpu& cpu, const Options& options, StagePlan& plan);
}

}  // namespace segfold::codegen
