// Finds a stage's accesses, gathers neighbouring ones into records, and merges its axes.
#include <algorithm>
#include <limits>
#include <map>

#include "codegen/stage_index.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/monoids.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using Role = Access::Role;
using Strides = std::vector<Size>;

/// Larger records would not fit a thread's registers.
constexpr int max_record_bytes = 256;

/// One scalar that moves linearly with the stage's axes.
struct Field {
  Id node;
  Size offset;
  unsigned phases = 0;
};

/// Accesses that move together.
struct Pattern {
  Role role;
  bool per_element;
  Id memory;  // or the node, for a counter
  Strides segment_strides;
  Strides element_strides;
  Id origin;

  auto operator<=>(const Pattern&) const = default;
};

class AccessFinder {
 public:
  AccessFinder(StageIndex& index, const ir::Schedule& schedule)
      : index_(index),
        stage_(index.stage()),
        graph_(schedule.graph),
        schedule_(schedule),
        linear_(schedule) {}

  std::vector<Access> run() {
    for (std::size_t number = 0; number < stage_.phases.size(); ++number) {
      const ir::Phase& phase = stage_.phases[number];
      phase_bit_ = 1U << number;
      Ids roots = index_.element_roots(phase);
      for (const Ids& more :
           {index_.element_roots(StageIndex::scan_of(phase)), ir::segment_roots(phase)})
        roots.insert(roots.end(), more.begin(), more.end());
      ir::walk(graph_, roots, [&](Id id) { return !is_input(id); });
      for (const ir::Store& store : phase.element_stores)
        add(Role::output, true, store.place, linear_.address(store.place));
      for (const ir::Store& store : phase.segment_stores)
        add(Role::output, false, store.place, linear_.address(store.place));
    }
    std::vector<Access> accesses;
    for (auto& [pattern, fields] : found_) form_records(pattern, fields, accesses);
    return accesses;
  }

 private:
  /// Whether the kernel supplies this value, so that its operands are not needed.
  bool is_input(Id id) {
    const Op op = graph_[id].op;
    if (op == Op::fold || index_.is_stage_scan(id) || id == index_.begin || id == index_.length)
      return true;
    if (graph_.free(id).empty()) return graph_[id].type != Type::record && !graph_.has_loop(id);
    if (!index_.is_outside_loops(id)) return false;
    const bool per_element = index_.level(id) == Level::element;
    if (op == Op::load) return add(Role::input, per_element, id, linear_.address(id));
    if (op != Op::axis && op != Op::flat_index && id != index_.position) return false;
    if (op == Op::axis && per_element && stage_.segments) id = index_.position;
    return add(Role::induction, per_element, id, linear_.of(id));
  }

  bool add(Role role, bool per_element, Id node, std::optional<ir::Linear> address) {
    if (!address) return false;
    const Id origin = role != Role::induction && stage_.segments
                          ? linear_.drop_origin(*address, stage_.element_axes[0])
                          : ir::no_node;
    for (const auto& [atom, coefficient] : address->terms) {
      if (!index_.is_stage_axis(atom) && atom != index_.begin) return false;
    }
    if (stage_.segments && ((*address)[index_.begin] != (*address)[stage_.element_axes[0]] ||
                            (per_element && (*address)[stage_.segment_axes[0]] != 0))) {
      return false;
    }
    Pattern pattern{role, per_element, role == Role::induction ? node : graph_[node].index,
                    {},   {},          origin};
    for (const Id axis : stage_.segment_axes) pattern.segment_strides.push_back((*address)[axis]);
    for (const Id axis : stage_.element_axes) pattern.element_strides.push_back((*address)[axis]);
    std::vector<Field>& fields = found_[pattern];
    auto own = std::ranges::find(fields, node, &Field::node);
    if (own == fields.end()) own = fields.insert(own, {node, address->constant});
    own->phases |= phase_bit_;
    return true;
  }

  /// The most bytes that a record can have without reaching the next.
  Size room(const Pattern& pattern) const {
    Size least = max_record_bytes;
    const auto limit = [&](const Ids& axes, const Strides& strides) {
      for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        if (strides[axis] != 0 && ir::extent_of(graph_, axes[axis]) != 1)
          least = smaller(least, magnitude(strides[axis]));
      }
    };
    limit(stage_.segment_axes, pattern.segment_strides);
    limit(stage_.element_axes, pattern.element_strides);
    return least;
  }

  void form_records(const Pattern& pattern, std::vector<Field>& fields,
                    std::vector<Access>& accesses) const {
    const Access blank{
        pattern.role,           pattern.per_element, 0, {}, 0, 1, {}, pattern.segment_strides,
        pattern.element_strides};
    if (pattern.role == Role::induction) {
      Access& counter = accesses.emplace_back(blank);
      counter.phases = fields[0].phases;
      counter.base.offset = fields[0].offset;
      counter.fields = {{Type::i64, 0, fields[0].node}};
      return;
    }

    const ir::Memory& memory = schedule_.memories[pattern.memory];
    std::ranges::stable_sort(fields, {}, &Field::offset);
    int used = 0;
    for (const Field& field : fields) used += size_of(graph_[field.node].type);
    // A struct is read whole, unless most of it would go to waste.
    const bool whole = memory.element_bytes <= max_record_bytes && 4 * used >= memory.element_bytes;
    const Size most = room(pattern);
    Size record_begin = 0;
    Access* record = nullptr;
    for (const Field& field : fields) {
      const ir::Node& load = graph_[field.node];
      const Size begin = field.offset - (whole ? std::int64_t(load.immediate) : 0);
      const Size end = begin + (whole ? memory.element_bytes : size_of(load.type));
      if (record == nullptr || begin > record_begin + record->bytes ||
          (end - record_begin > record->bytes && end - record_begin > most)) {
        record = &accesses.emplace_back(blank);
        record_begin = begin;
        record->origin = pattern.origin;
        record->base = index_.base_of(load.index);
        record->base.offset += begin;
        record->misalignment = static_cast<int>(((memory.misalignment + begin) & 15).specialise());
      }
      record->bytes = static_cast<int>((end - record_begin).specialise());
      record->phases |= field.phases;
      record->fields.push_back(
          {load.type, static_cast<int>((field.offset - record_begin).specialise()), field.node});
    }
  }

  StageIndex& index_;
  const ir::Stage& stage_;
  const ir::Graph& graph_;
  const ir::Schedule& schedule_;
  ir::LinearAnalysis linear_;
  unsigned phase_bit_ = 0;
  std::map<Pattern, std::vector<Field>> found_;
};

/// One axis, with each access's stride along it.
struct Axis {
  Size extent;
  Strides strides;
};
using Axes = std::vector<Axis>;

Axes take_axes(const Layout& layout, const Strides& extents, Strides Access::*strides) {
  Axes axes;
  for (std::size_t position = 0; position < extents.size(); ++position) {
    Axis& axis = axes.emplace_back(Axis{extents[position], {}});
    for (const Access& access : layout.accesses)
      axis.strides.push_back((access.*strides)[position]);
  }
  return axes;
}

void put_axes(Layout& layout, const Axes& axes, Strides& extents, Strides Access::*strides) {
  extents.clear();
  for (Access& access : layout.accesses) (access.*strides).clear();
  for (const Axis& axis : axes) {
    extents.push_back(axis.extent);
    for (std::size_t access = 0; access < axis.strides.size(); ++access) {
      (layout.accesses[access].*strides).push_back(axis.strides[access]);
    }
  }
}

/// Drops axes of extent 1, orders the rest by the strides of `leader`, and merges neighbours.
Axes simplify(Axes axes, std::optional<std::size_t> leader) {
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  const auto stride = [&](const Axis& axis) { return magnitude(axis.strides[*leader]); };
  if (leader && std::ranges::count(axes, 0, stride) == 0)
    std::ranges::stable_sort(axes, std::greater(), stride);
  Axes merged;
  for (const Axis& axis : axes) {
    if (axis.extent == 0) return {axis};
    const auto continues = [&](Size outer, Size inner) {
      return inner * axis.extent == outer && !product_overflows(inner, axis.extent);
    };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, continues)) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

/// An axis of extent 1, with the strides that a longer one would have in a plain array.
Axis unit_axis(const Layout& layout, Along kind, const Axes& inner) {
  Axis axis{1, {}};
  for (const Access& access : layout.accesses) {
    Size stride = kind == Along::elements && !access.per_element ? 0 : access.bytes;
    if (access.per_element && !inner.empty()) {
      const Real span =
          Real(magnitude(inner[0].strides[axis.strides.size()])) * Real(inner[0].extent);
      stride = smaller(span.truncated(), std::int64_t{1} << 60) / 16 * 16 +
               16 * std::int64_t{access.bytes} + 16;
    }
    axis.strides.push_back(stride);
  }
  return axis;
}

bool is_order_free(const ir::Graph& graph, const ir::Stage& stage) {
  return std::ranges::all_of(stage.phases, [&](const ir::Phase& phase) {
    return phase.scans.empty() && std::ranges::all_of(phase.folds, [&](Id fold) {
             // Positions are counted in the order that the program wrote.
             const Id monoid = ir::as_fold(graph, fold).monoid;
             return ir::is_commutative(graph, monoid) && !ir::uses_positions(graph, monoid);
           });
  });
}

}  // namespace

Layout find_layout(StageIndex& index, const ir::Schedule& schedule) {
  const ir::Stage& stage = index.stage();
  const ir::Graph& graph = schedule.graph;
  Layout layout{{}, {}, AccessFinder(index, schedule).run()};
  for (const Id axis : stage.segment_axes)
    layout.segment_extents.push_back(ir::volume(graph, {axis}));
  for (const Id axis : stage.element_axes) {
    const ir::Offsets* offsets =
        stage.segments ? &*schedule.memories[*stage.segments].offsets : nullptr;
    layout.element_extents.push_back(offsets != nullptr ? offsets->last - offsets->first
                                                        : ir::volume(graph, {axis}));
  }
  layout.segment_count();  // these throw if the counts overflow
  layout.segment_length();

  const bool has_segments = !stage.phases[0].folds.empty() || !stage.phases[0].scans.empty();
  std::optional<std::size_t> leader;
  if (const Access* largest = layout.largest_access()) leader = largest - layout.accesses.data();
  for (std::size_t access = 0; access < layout.accesses.size() && !has_segments; ++access) {
    if (layout.accesses[access].role == Role::output) leader = access;
  }

  Axes segments = take_axes(layout, layout.segment_extents, &Access::segment_strides);
  Axes elements = take_axes(layout, layout.element_extents, &Access::element_strides);
  if (stage.segments || stage.key != ir::no_node) {
    const Axis first = segments.front();
    segments = simplify({segments.begin() + 1, segments.end()}, leader);
    if (segments.empty()) segments = {unit_axis(layout, Along::segments, {})};
    segments.insert(segments.begin(), first);
  } else {
    segments = simplify(segments, leader);
    elements = simplify(elements, is_order_free(graph, stage) ? leader : std::nullopt);
    if (elements.empty()) elements = {unit_axis(layout, Along::elements, {})};
    if (!has_segments) {
      segments.assign(elements.begin(), elements.end() - 1);
      elements.erase(elements.begin(), elements.end() - 1);
    }
    if (segments.empty()) segments = {unit_axis(layout, Along::segments, elements)};
  }
  put_axes(layout, segments, layout.segment_extents, &Access::segment_strides);
  put_axes(layout, elements, layout.element_extents, &Access::element_strides);
  return layout;
}

}  // namespace segfold::codegen
