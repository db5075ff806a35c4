// Finds a stage's streams, gathers neighbouring ones into records, and merges its axes.
#include <algorithm>
#include <limits>
#include <map>

#include "codegen/stage_index.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using Role = Stream::Role;
using Strides = std::vector<Size>;

/// Larger records would not fit a thread's registers.
constexpr int max_record_bytes = 256;

/// One scalar that moves linearly with the stage's axes.
struct Access {
  Id node;
  Size offset;
  unsigned phases = 0;
};

/// Accesses that move together.
struct Motion {
  Role role;
  bool per_element;
  Id memory;  // or the node, for a counter
  Strides segment_strides;
  Strides element_strides;

  auto operator<=>(const Motion&) const = default;
};

class StreamFinder {
 public:
  StreamFinder(StageIndex& index, const ir::Schedule& schedule, const ir::Call& call)
      : index_(index),
        stage_(index.stage()),
        graph_(schedule.graph),
        schedule_(schedule),
        call_(call),
        linear_(schedule, call) {}

  std::vector<Stream> run() {
    for (std::size_t number = 0; number < stage_.phases.size(); ++number) {
      const ir::Phase& phase = stage_.phases[number];
      phase_bit_ = 1U << number;
      Ids roots = index_.element_roots(phase);
      const Ids more = StageIndex::segment_roots(phase);
      roots.insert(roots.end(), more.begin(), more.end());
      ir::walk(graph_, roots, [&](Id id) { return !is_input(id); });
      for (const ir::Store& store : phase.element_stores)
        add(Role::output, true, store.place, linear_.address(store.place));
      for (const ir::Store& store : phase.segment_stores)
        add(Role::output, false, store.place, linear_.address(store.place));
    }
    std::vector<Stream> streams;
    for (auto& [motion, accesses] : found_) form_records(motion, accesses, streams);
    return streams;
  }

 private:
  /// Whether the kernel supplies this value, so that its operands are not needed.
  bool is_input(Id id) {
    const Op op = graph_[id].op;
    if (op == Op::fold || id == index_.begin || id == index_.length) return true;
    if (graph_.free(id).empty()) return graph_[id].type != Type::record && !graph_.has_loop(id);
    if (!index_.is_outside_loops(id)) return false;
    const bool per_element = index_.level(id) == Level::element;
    if (op == Op::load) return add(Role::input, per_element, id, linear_.address(id));
    if (op != Op::axis && op != Op::flat_index && id != index_.position) return false;
    if (op == Op::axis && per_element && stage_.segments) id = index_.position;
    return add(Role::counter, per_element, id, linear_.of(id));
  }

  bool add(Role role, bool per_element, Id node, const std::optional<ir::Linear>& address) {
    if (!address) return false;
    for (const auto& [atom, coefficient] : address->terms) {
      if (!index_.is_stage_axis(atom) && atom != index_.begin) return false;
    }
    if (stage_.segments && ((*address)[index_.begin] != (*address)[stage_.element_axes[0]] ||
                            (per_element && (*address)[stage_.segment_axes[0]] != 0))) {
      return false;
    }
    Motion motion{role, per_element, role == Role::counter ? node : graph_[node].index, {}, {}};
    for (const Id axis : stage_.segment_axes) motion.segment_strides.push_back((*address)[axis]);
    for (const Id axis : stage_.element_axes) motion.element_strides.push_back((*address)[axis]);
    std::vector<Access>& accesses = found_[motion];
    auto own = std::ranges::find(accesses, node, &Access::node);
    if (own == accesses.end()) own = accesses.insert(own, {node, address->constant});
    own->phases |= phase_bit_;
    return true;
  }

  /// The most bytes that a record can have without reaching the next.
  Size room(const Motion& motion) const {
    Size least = max_record_bytes;
    const auto limit = [&](const Ids& axes, const Strides& strides) {
      for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        if (strides[axis] != 0 && ir::extent_of(graph_, axes[axis]) != 1)
          least = smaller(least, magnitude(strides[axis]));
      }
    };
    limit(stage_.segment_axes, motion.segment_strides);
    limit(stage_.element_axes, motion.element_strides);
    return least;
  }

  void form_records(const Motion& motion, std::vector<Access>& accesses,
                    std::vector<Stream>& streams) const {
    const Stream blank{
        motion.role,           motion.per_element, 0, {}, 0, 1, {}, motion.segment_strides,
        motion.element_strides};
    if (motion.role == Role::counter) {
      Stream& counter = streams.emplace_back(blank);
      counter.phases = accesses[0].phases;
      counter.base.offset = accesses[0].offset;
      counter.fields = {{Type::i64, 0, accesses[0].node}};
      return;
    }

    const ir::Memory& memory = schedule_.memories[motion.memory];
    std::ranges::stable_sort(accesses, {}, &Access::offset);
    int used = 0;
    for (const Access& access : accesses) used += size_of(graph_[access.node].type);
    // A struct is read whole, unless most of it would go to waste.
    const bool whole = memory.element_bytes <= max_record_bytes && 4 * used >= memory.element_bytes;
    const Size most = room(motion);
    Size record_begin = 0;
    Stream* record = nullptr;
    for (const Access& access : accesses) {
      const ir::Node& load = graph_[access.node];
      const Size begin = access.offset - (whole ? std::int64_t(load.immediate) : 0);
      const Size end = begin + (whole ? memory.element_bytes : size_of(load.type));
      if (record == nullptr || begin > record_begin + record->bytes ||
          (end - record_begin > record->bytes && end - record_begin > most)) {
        record = &streams.emplace_back(blank);
        record_begin = begin;
        record->base = base_of(memory, call_);
        record->base.offset += begin;
        record->misalignment = static_cast<int>(((memory.misalignment + begin) & 15).specialise());
      }
      record->bytes = static_cast<int>((end - record_begin).specialise());
      record->phases |= access.phases;
      record->fields.push_back(
          {load.type, static_cast<int>((access.offset - record_begin).specialise()), access.node});
    }
  }

  StageIndex& index_;
  const ir::Stage& stage_;
  const ir::Graph& graph_;
  const ir::Schedule& schedule_;
  const ir::Call& call_;
  ir::LinearAnalysis linear_;
  unsigned phase_bit_ = 0;
  std::map<Motion, std::vector<Access>> found_;
};

/// One axis, with each stream's stride along it.
struct Axis {
  Size extent;
  Strides strides;
};
using Axes = std::vector<Axis>;

Axes take_axes(const Layout& layout, const Strides& extents, Strides Stream::*strides) {
  Axes axes;
  for (std::size_t position = 0; position < extents.size(); ++position) {
    Axis& axis = axes.emplace_back(Axis{extents[position], {}});
    for (const Stream& stream : layout.streams) axis.strides.push_back((stream.*strides)[position]);
  }
  return axes;
}

void put_axes(Layout& layout, const Axes& axes, Strides& extents, Strides Stream::*strides) {
  extents.clear();
  for (Stream& stream : layout.streams) (stream.*strides).clear();
  for (const Axis& axis : axes) {
    extents.push_back(axis.extent);
    for (std::size_t stream = 0; stream < axis.strides.size(); ++stream) {
      (layout.streams[stream].*strides).push_back(axis.strides[stream]);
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
  for (const Stream& stream : layout.streams) {
    Size stride = kind == Along::elements && !stream.per_element ? 0 : stream.bytes;
    if (stream.per_element && !inner.empty()) {
      const Real span =
          Real(magnitude(inner[0].strides[axis.strides.size()])) * Real(inner[0].extent);
      stride = smaller(span.truncated(), std::int64_t{1} << 60) / 16 * 16 +
               16 * std::int64_t{stream.bytes} + 16;
    }
    axis.strides.push_back(stride);
  }
  return axis;
}

bool is_order_free(const ir::Graph& graph, const ir::Stage& stage) {
  bool is_free = true;
  for (const ir::Phase& phase : stage.phases) {
    for (const Id fold : phase.folds) {
      const Id monoid = graph[fold].operands[2];
      is_free = is_free && ir::is_commutative(graph, monoid);
      // Indices are counted in the order that the program wrote.
      for (const ir::MonoidPart part : {ir::step_part, ir::close_part}) {
        ir::walk(graph, ir::results_of(graph, monoid, part), [&](Id id) {
          is_free = is_free && (graph[id].op != Op::component || graph[id].index != 2);
          return is_free;
        });
      }
    }
  }
  return is_free;
}

}  // namespace

Layout find_layout(StageIndex& index, const ir::Schedule& schedule, const ir::Call& call) {
  const ir::Stage& stage = index.stage();
  const ir::Graph& graph = schedule.graph;
  Layout layout{{}, {}, StreamFinder(index, schedule, call).run()};
  for (const Id axis : stage.segment_axes)
    layout.segment_extents.push_back(ir::volume(graph, {axis}));
  for (const Id axis : stage.element_axes) {
    const ir::Operand* offsets = stage.segments ? &call.arguments[*stage.segments] : nullptr;
    layout.element_extents.push_back(offsets != nullptr ? offsets->last - offsets->first
                                                        : ir::volume(graph, {axis}));
  }
  layout.segment_count();  // these throw if the counts overflow
  layout.segment_length();

  const bool reduces = !stage.phases[0].folds.empty();
  std::optional<std::size_t> leader;
  if (const Stream* largest = layout.largest_stream()) leader = largest - layout.streams.data();
  for (std::size_t stream = 0; stream < layout.streams.size() && !reduces; ++stream) {
    if (layout.streams[stream].role == Role::output) leader = stream;
  }

  Axes segments = take_axes(layout, layout.segment_extents, &Stream::segment_strides);
  Axes elements = take_axes(layout, layout.element_extents, &Stream::element_strides);
  if (stage.segments || stage.key != ir::no_node) {
    const Axis first = segments.front();
    segments = simplify({segments.begin() + 1, segments.end()}, leader);
    if (segments.empty()) segments = {unit_axis(layout, Along::segments, {})};
    segments.insert(segments.begin(), first);
  } else {
    segments = simplify(segments, leader);
    elements = simplify(elements, is_order_free(graph, stage) ? leader : std::nullopt);
    if (elements.empty()) elements = {unit_axis(layout, Along::elements, {})};
    if (!reduces) {
      segments.assign(elements.begin(), elements.end() - 1);
      elements.erase(elements.begin(), elements.end() - 1);
    }
    if (segments.empty()) segments = {unit_axis(layout, Along::segments, elements)};
  }
  put_axes(layout, segments, layout.segment_extents, &Stream::segment_strides);
  put_axes(layout, elements, layout.element_extents, &Stream::element_strides);
  return layout;
}

}  // namespace segfold::codegen
