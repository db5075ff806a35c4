#include "tests/property/run_schedule.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <stdexcept>
#include <utility>

#include "ir/accumulators.hpp"
#include "ir/lower/causes.hpp"
#include "ir/primitives.hpp"
#include "src/data_sizes.hpp"
#include "src/signature.hpp"

namespace segfold::test {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using Literals = std::vector<Literal>;

class Machine {
 public:
  Machine(ir::Schedule& schedule, dynamic::Arguments arguments, std::vector<std::byte*> bases,
          Work& work)
      : schedule_(schedule),
        graph_(schedule.graph),
        arguments_(arguments),
        bases_(std::move(bases)),
        work_(work) {}

  void run() {
    for (const ir::Stage& stage : schedule_.stages) {
      stage_axes_ = ir::set_union(ir::sorted(stage.segment_axes), ir::sorted(stage.element_axes));
      if (stage.sort) sort(*stage.sort);
      if (stage.by_rank) find_groups(stage);
      for_each(stage.segment_axes, [&] {
        for (const ir::Phase& phase : stage.phases) run_phase(stage, phase);
      });
      cache_.clear();
      prefixes_.clear();
    }
    if (fault_) ir::raise_fault(fault_->first, fault_->second);
  }

 private:
  /// An index or a lambda's arguments, with a number that changes whenever they do.
  struct Binding {
    std::int64_t stamp = 0;
    std::vector<Literals> values;
  };

  void sort(const ir::Sort& sort) {
    const int bytes = size_of(sort.type);
    const std::int64_t room = sort.length.hint();
    const ir::Memory* offsets = sort.offsets ? &schedule_.memories[*sort.offsets] : nullptr;
    const std::int64_t segments = offsets != nullptr ? offsets->extents[0].hint() - 1 : 1;
    const auto offset = [&](std::int64_t segment) {
      if (offsets == nullptr) return segment * room;
      const Literal given =
          read(offsets->offsets->type, bases_[*sort.offsets] + segment * offsets->element_bytes);
      return std::int64_t(
          std::clamp<long double>(ir::value_of(given) - offsets->offsets->first.hint(), 0, room));
    };
    for (std::int64_t row = 0; row < sort.copies.hint() * segments; ++row) {
      const std::int64_t begin = offset(row % segments);
      std::int64_t length = offset(row % segments + 1) - begin;
      if (sort.lengths)
        length =
            std::min(length, read(Type::i64, bases_[*sort.lengths] + 8 * row).as<std::int64_t>());
      const std::byte* keys = bases_[sort.keys] + sort.key_offset.hint() +
                              row / segments * sort.key_stride.hint() + begin * bytes;
      std::vector<std::int64_t> order(std::max<std::int64_t>(length, 0));
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](std::int64_t first, std::int64_t second) {
        const long double a =
            ir::value_of(read(sort.type, keys + (sort.descending ? second : first) * bytes));
        const long double b =
            ir::value_of(read(sort.type, keys + (sort.descending ? first : second) * bytes));
        return !std::isnan(a) && !(b <= a);
      });
      if (sort.window == ir::SortWindow::quantile && length > 0) {
        const auto q = (sort.fraction ? read(Type::f64, bases_[*sort.fraction])
                                      : Literal{Type::f64, sort.fraction_bits})
                           .as<double>();
        const auto lower = std::int64_t(q > 0 && q <= 1 ? q * double(length - 1) : 0);
        order = {order[lower], order[std::min(lower + 1, length - 1)], order.back()};
      }
      const bool is_whole = sort.window == ir::SortWindow::all;
      if (!is_whole) order.resize(std::min<std::size_t>(order.size(), sort.width.hint()));
      for (std::int64_t target = is_whole ? row / segments * room + begin : row * sort.width.hint();
           const std::int64_t position : order) {
        if (sort.values)
          std::memcpy(bases_[*sort.values] + target * bytes, keys + position * bytes, bytes);
        if (sort.positions) std::memcpy(bases_[*sort.positions] + target * 8, &position, 8);
        ++target;
      }
    }
  }

  void find_groups(const ir::Stage& stage) {
    std::set<std::int64_t> keys;
    for_each(stage.element_axes, [&] { keys.insert(key_of(stage.key)); });
    groups_.assign(keys.begin(), keys.end());
    const std::int64_t count = std::ssize(keys);
    const int bytes = size_of(graph_[stage.key].type);
    if (stage.group_count) std::memcpy(bases_[*stage.group_count], &count, 8);
    for (std::int64_t rank = 0; rank < count && stage.group_keys; ++rank)
      std::memcpy(bases_[*stage.group_keys] + rank * bytes, &groups_[rank], bytes);
  }

  std::int64_t key_of(Id key) { return ir::convert(value(key), Type::i64).as<std::int64_t>(); }

  void run_phase(const ir::Stage& stage, const ir::Phase& phase) {
    const auto holds = [&](Id condition) {
      return condition != ir::no_node && value(condition).bits != 0;
    };
    const auto note = [&](Id fault) {
      if (fault_ || !holds(fault)) return;
      const ir::Cause cause = ir::cause_of(graph_, fault);
      fault_.emplace(ir::FaultSite::from_bits(value(cause.site).as<std::uint32_t>()),
                     ir::convert(value(cause.culprit), Type::i64).as<std::int64_t>());
    };
    const std::int64_t before = work_.total;
    for_each(stage.element_axes, [&] {
      for (const ir::Store& store : phase.element_stores) write(store);
      for (const ir::Store& store : phase.scatters) {
        if (holds(ir::as_load(graph_[store.place]).guard)) write(store);
      }
      note(phase.element_fault);
      note(phase.key_fault);
    });
    for (const Id fold : phase.folds) folded_[fold] = reduce(graph_[fold]);
    for (const ir::Store& store : phase.segment_stores) write(store);
    note(phase.segment_fault);
    // Each bin here walks all keys, which a kernel does once.
    if (stage.key != ir::no_node && index(stage.segment_axes[0]) > 0) work_.total = before + 1;
  }

  void for_each(const Ids& axes, const std::function<void()>& body, std::size_t depth = 0) {
    if (depth == axes.size()) return body();
    const Binding outside = bindings_[axes[depth]];
    const std::int64_t extent = index(graph_[axes[depth]].operands[0]);
    for (std::int64_t position = 0; position < extent; ++position) {
      if (std::ranges::count(stage_axes_, axes[depth]) > 0) piece_ = 0;
      bindings_[axes[depth]] = {++stamps_, {{Literal::of(position)}}};
      for_each(axes, body, depth + 1);
    }
    bindings_[axes[depth]] = outside;
  }

  std::int64_t index(Id id) { return value(id).as<std::int64_t>(); }
  Literal value(Id id) { return values(id)[0]; }

  Literals values(Id id) {
    std::vector<std::int64_t> stamps;
    for (const Id variable : graph_.free(id)) stamps.push_back(bindings_.at(variable).stamp);
    const auto found = cache_.find(id);
    if (found != cache_.end() && found->second.first == stamps) return found->second.second;
    Literals computed = compute(id);
    cache_[id] = {stamps, computed};
    return computed;
  }

  Literals compute(Id id) {
    const ir::Node& node = graph_[id];
    ++work_.total;
    work_.longest_piece = std::max(work_.longest_piece, ++piece_);
    Literals operands;
    switch (node.op) {
      case Op::constant: return {{node.type, node.immediate}};
      case Op::size: return {{node.type, std::uint64_t(graph_.value_of(id).hint())}};
      case Op::parameter: {
        const dynamic::Argument& argument = arguments_[node.index];
        return {argument.view != nullptr ? read(node.type, bases_[node.index]) : argument.scalar};
      }
      case Op::axis: return bindings_.at(id).values[0];
      case Op::component:
        return {bindings_.at(node.operands[0]).values[node.index][node.immediate]};
      case Op::flat_index:
        return {Literal::of(index(node.operands[0]) * index(node.operands[2]) +
                            index(node.operands[1]))};
      case Op::position: return {Literal::of(index(node.operands[0]) + index(node.operands[1]))};
      case Op::fault: return values(node.operands[0]);
      case Op::segment_begin:
      case Op::segment_length: return values(node.operands.back());
      case Op::load:
        return {value(node.operands[0]).bits != 0 ? read(node.type, address(node))
                                                  : Literal{node.type}};
      case Op::fold: return folded_.at(id);
      case Op::loop: return reduce(node);
      case Op::running: return scan(id);
      case Op::iterate: {
        const auto [initial, condition, body] = ir::as_iterate(node);
        Literals state = values(initial);
        while (call(condition, {state})[0].bits != 0) state = call(body, {state});
        return state;
      }
      case Op::result: {
        const Literals all = values(node.operands[0]);
        return {all[node.index + node.immediate * all.size() / 2]};
      }
      case Op::tuple:
      case Op::primitive:
        for (const Id operand : node.operands) operands.push_back(value(operand));
        if (node.op == Op::tuple) return operands;
        return {ir::evaluate(static_cast<ir::Primitive>(node.index), node.type, operands)};
      default: throw std::logic_error("lowering left a " + std::string(name_of(node.op)));
    }
  }

  Literals call(Id lambda, std::vector<Literals> arguments) {
    const Id variable = graph_[lambda].operands[0];
    const Binding outside = std::exchange(bindings_[variable], {++stamps_, std::move(arguments)});
    Literals results = values(graph_[lambda].operands[1]);
    bindings_[variable] = outside;
    return results;
  }

  /// The prefix with this element, then the one without. All are worked out at the first use.
  Literals scan(Id id) {
    const ir::Fold fold = ir::as_fold(graph_, id);
    std::vector<std::int64_t> stamps;
    for (const Id axis : ir::set_difference(graph_.free(id), ir::sorted(fold.axes)))
      stamps.push_back(bindings_.at(axis).stamp);
    if (!prefixes_.contains(id) || prefixes_[id].first != stamps) {
      const Ids& parts = graph_[ir::widen(graph_, fold.monoid)].operands;
      Literals state = values(parts[ir::identity_part]);
      std::vector<Literals> all{call(parts[ir::narrow_part], {state})};
      for_each(fold.axes, [&] {
        const Literals item = values(graph_[id].operands[1]);
        state = call(parts[ir::combine_part], {state, call(parts[ir::close_part], {item})});
        all.push_back(call(parts[ir::narrow_part], {state}));
      });
      prefixes_[id] = {stamps, std::move(all)};
    }
    std::int64_t position = 0;
    for (const Id axis : fold.axes)
      position = position * index(graph_[axis].operands[0]) + index(axis);
    const std::vector<Literals>& all = prefixes_[id].second;
    Literals both = all.at(position + 1);
    both.insert(both.end(), all[position].begin(), all[position].end());
    return both;
  }

  /// In chunks of three, so that every function of the monoid runs.
  Literals reduce(const ir::Node& fold) {
    const Ids& parts = graph_[ir::widen(graph_, fold.operands[2])].operands;
    Literals state = values(parts[ir::identity_part]);
    Literals local;
    std::int32_t count = 0;
    std::int64_t first = 0;
    std::int64_t position = -1;
    const auto close = [&] {
      if (count == 0) return;
      const Literals closed =
          call(parts[ir::close_part],
               {local, {Literal::of(std::exchange(count, 0))}, {Literal::of(first)}});
      state = call(parts[ir::combine_part], {state, closed});
    };
    const std::int64_t bin = fold.operands.size() > 3 ? index(fold.operands[4]) : 0;
    for_each(graph_[fold.operands[0]].operands, [&] {
      ++position;
      if (fold.operands.size() > 3) {
        const std::int64_t key = key_of(fold.operands[3]);
        const bool by_rank = (fold.index & ir::by_rank_fold_flag) != 0;
        if (bin != (by_rank ? std::ranges::lower_bound(groups_, key) - groups_.begin() : key))
          return;
      }
      const Literals item = values(fold.operands[1]);
      if (count == 0) first = position;
      local = count == 0 ? call(parts[ir::start_part], {item})
                         : call(parts[ir::step_part],
                                {local, item, {Literal::of(std::int32_t(position - first))}});
      if (++count == 3) close();
    });
    close();
    return call(parts[ir::narrow_part], {state});
  }

  std::byte* address(const ir::Node& load) {
    const ir::Memory& memory = schedule_.memories[load.index];
    std::byte* at = bases_[load.index] + load.immediate;
    for (std::size_t axis = 0; axis < memory.extents.size(); ++axis) {
      const std::int64_t position = index(load.operands[axis + 1]);
      if (position < 0 || position >= memory.extents[axis])
        throw std::logic_error("an unguarded access leaves m" + std::to_string(load.index));
      at += position * memory.strides[axis].hint();
    }
    return at;
  }

  static Literal read(Type type, const std::byte* at) {
    Literal literal{type};
    std::memcpy(&literal.bits, at, size_of(type));
    return literal;
  }

  void write(const ir::Store& store) {
    const Literal literal = value(store.value);
    std::memcpy(address(graph_[store.place]), &literal.bits, size_of(literal.type));
  }

  ir::Schedule& schedule_;
  ir::Graph& graph_;
  dynamic::Arguments arguments_;
  std::vector<std::byte*> bases_;
  Work& work_;
  Ids stage_axes_;
  std::int64_t piece_ = 0;
  std::map<Id, Binding> bindings_;
  std::unordered_map<Id, std::pair<std::vector<std::int64_t>, Literals>> cache_;
  std::map<Id, Literals> folded_;
  std::map<Id, std::pair<std::vector<std::int64_t>, std::vector<Literals>>> prefixes_;
  std::vector<std::int64_t> groups_;
  std::int64_t stamps_ = 0;
  std::optional<std::pair<ir::FaultSite, std::int64_t>> fault_;
};

std::vector<dynamic::Buffer> run_bounded(const ir::Program& program, dynamic::Arguments arguments,
                                         const ir::FusionRule& fuses, Work* work) {
  const ir::Call call = runtime::Signature(program).describe(arguments, std::nullopt);
  ir::Schedule schedule =
      ir::lower(program, call, fuses,
                [](ir::Pass pass, const ir::Schedule& after) { ir::verify(pass, after); });
  std::vector<dynamic::Buffer> results;
  std::vector<std::byte> temporaries(schedule.temporary_bytes.hint(), std::byte{0xcd});
  std::deque<std::vector<std::byte>> constants;
  std::vector<std::byte*> bases;
  for (const ir::Memory& memory : schedule.memories) {
    void* base = temporaries.data() + memory.offset.hint();
    if (memory.kind == ir::Memory::Kind::result && memory.index < std::ssize(results)) {
      base = results[memory.index].view.data;
    } else if (memory.kind == ir::Memory::Kind::result) {
      std::vector<std::int64_t> extents;
      for (const ir::Size extent : memory.extents) extents.push_back(extent.hint());
      const ElementType element = program.results[memory.index].element;
      base = results.emplace_back(dynamic::Device::cpu().empty(element, extents)).view.data;
    } else if (memory.kind == ir::Memory::Kind::argument) {
      const dynamic::View* view = runtime::view_of(arguments[memory.index]);
      base = view != nullptr ? view->data : nullptr;
    } else if (memory.values) {
      std::vector<std::byte>& bytes = constants.emplace_back();
      for (const std::uint64_t& bits : *memory.values) {
        const auto* first = reinterpret_cast<const std::byte*>(&bits);
        bytes.insert(bytes.end(), first, first + memory.element_bytes);
      }
      base = bytes.data();
    }
    bases.push_back(static_cast<std::byte*>(base));
  }
  Work ignored;
  Machine(schedule, arguments, std::move(bases), work != nullptr ? *work : ignored).run();
  return results;
}

std::span<const std::int64_t> extents_in(const dynamic::Buffer& list) {
  return {static_cast<const std::int64_t*>(list.view.data), std::size_t(list.view.size())};
}

}  // namespace

std::vector<dynamic::Buffer> run_schedule(const ir::Program& program, dynamic::Arguments arguments,
                                          const ir::FusionRule& fuses, Work* work) {
  const ir::Checking checking = runtime::checking_of(arguments);
  if (!ir::has_data_extents(program, checking)) return run_bounded(program, arguments, fuses, work);
  const auto [open, fixed] = ir::data_extents_of_results(program, checking);
  const ir::Program listing = ir::with_extents_as_result(program, open);
  const Ids measured = ir::with_unbounded_extents(listing, fixed, checking);
  std::vector all(arguments.begin(), arguments.end());
  if (!measured.empty()) {
    const auto first = run_schedule(ir::measuring(listing, measured), arguments, fuses, work);
    for (const std::int64_t size : extents_in(first[0])) all.emplace_back(Literal::of(size));
  }
  std::vector<dynamic::Buffer> results =
      run_bounded(ir::with_bounds(listing, measured), all, fuses, work);
  for (std::size_t result = 0; result < program.results.size(); ++result) {
    for (int axis = 0; const Id extent : program.shape(program.results[result].values[0])) {
      if (const auto found = std::ranges::find(open, extent); found != open.end())
        results[result].view.extents[axis] = extents_in(results.back())[found - open.begin()];
      ++axis;
    }
  }
  results.resize(program.results.size());
  return results;
}

}  // namespace segfold::test
