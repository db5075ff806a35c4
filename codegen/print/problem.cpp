// Prints the type that common/kernels/problem.hpp describes. A function that needs a value of an
// outer level asks for it, so maps are printed first, then finishes, `enter` and `context`.
#include "codegen/print/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "codegen/print/declarations.hpp"
#include "codegen/print/function.hpp"
#include "codegen/print/monoid.hpp"
#include "codegen/print/record.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/causes.hpp"
#include "ir/primitives.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using Text = std::optional<std::string>;

/// Of a record that stays out of a stage's arena.
constexpr int most_stack_bytes = 64;

Type widest_culprit(ir::Graph& graph, const ir::Stage& stage) {
  for (const ir::Phase& phase : stage.phases) {
    for (const Id fault : {phase.element_fault, phase.key_fault, phase.segment_fault}) {
      if (fault != ir::no_node && graph[ir::cause_of(graph, fault).culprit].type == Type::i64)
        return Type::i64;
    }
  }
  return Type::i32;
}

class ProblemPrinter {
 public:
  ProblemPrinter(const StageInfo& info, const ProblemOptions& options)
      : info_(info),
        options_(options),
        stage_(info.index->stage()),
        index_(*info.index),
        graph_(index_.graph()),
        segment_(info.uses_arena()),
        element_(info.uses_arena()) {
    const auto blank = [&](const ir::Phase& phase, const PhaseInfo& facts) {
      const auto record = [&](const RecordLayout& layout) {
        return Record(info.uses_arena() && layout.bytes() > most_stack_bytes);
      };
      return PhaseText{phase, facts, record(facts.item), record(facts.local), record(facts.state)};
    };
    for (const ir::Phase& phase : stage_.phases) {
      scans_.push_back(blank(StageIndex::scan_of(phase), info.scans[scans_.size()]));
      phases_.push_back(blank(phase, info.phases[phases_.size()]));
    }
  }

  Problem run() {
    const Layout& layout = info_.layout;
    for (const auto* extents : {&layout.segment_extents, &layout.element_extents})
      add_words(*extents);
    std::string accesses;
    for (std::size_t number = 0; number < layout.accesses.size(); ++number)
      accesses += print_access(number);
    const std::string ragged = info_.is_ragged() ? print_ragged() : "";
    for (const SavedValue& saved :
         options_.save_values ? index_.saved_values() : std::vector<SavedValue>()) {
      saved_.push_back({saved.node, saved.phase, element_.add(graph_[saved.node].type)});
    }
    add_fault(element_, "index", &ir::Phase::element_fault);
    add_fault(element_, "key", &ir::Phase::key_fault);
    if (info_.total.scatters) element_.add(Type::boolean, "is_real");
    if (info_.total.scans && !info_.plain_values) element_.add(Type::boolean, "is_counted");
    add_fault(segment_, "index", &ir::Phase::segment_fault);

    const auto count = static_cast<int>(phases_.size());
    for (int phase = 0; phase < count; ++phase) {
      read_accesses_.clear();
      if (info_.phases[phase].scans) print_map(scans_[phase], phase);
      print_map(phases_[phase], phase);
      const NewFunction of_call = [&] { return printer([&](Id id) { return context_value(id); }); };
      print_monoid(phases_[phase], index_, options_.depth, of_call);
      if (!info_.phases[phase].scans) continue;
      print_monoid(scans_[phase], index_, options_.scan_depth, of_call);
      print_scan(scans_[phase], graph_, running_, of_call);
      phases_[phase].text += fmt::format("struct Scan {{\n{}}};\n", scans_[phase].text);
    }
    for (int phase = count - 1; phase >= 0; --phase) print_finish(phase);
    FunctionPrinter enter = printer([&](Id id) { return outer_value(id, -1); });
    assign_hoisted(enter, -1);
    const std::string context = print_context();

    std::string text = fmt::format(
        "namespace sf {{\n{}struct Problem {{\nstatic constexpr int segment_rank = {}, "
        "element_rank "
        "= {}, "
        "phase_count = {}, word_count = {}, saved_count = {};\n",
        index_.constants(), layout.segment_extents.size(), layout.element_extents.size(), count,
        words_.size(), saved_.size());
    text += flags({{"ragged", info_.is_ragged()}, {"keyed", info_.is_keyed}}) + ragged + accesses +
            context;
    text += fmt::format("using Culprit = {};\n", type_name(culprit_type_));
    text += segment_.print("Segment") + element_.print("Element");
    text += print_accesses("segment_inputs", false, false, ~0U);
    text += lane_function("", "enter", ", Segment<W>& segment", enter);
    for (int phase = 0; phase < count; ++phase) {
      text += fmt::format(
          "struct Phase{0} {{\n{1}}};\nSF_INLINE static Phase{0} phase(Tag<{0}>) {{ return {{}}; "
          "}}\n",
          phase, phases_[phase].text);
    }
    int arena_rows = std::max(segment_.arena_rows(), element_.arena_rows());
    for (const auto* texts : {&phases_, &scans_}) {
      for (const PhaseText& phase : *texts) {
        for (const Record* record : {&phase.item, &phase.local, &phase.state})
          arena_rows = std::max(arena_rows, record->arena_rows());
      }
    }
    return {text + "};\n}\n", std::move(words_), arena_rows, int(segment_.size())};
  }

 private:
  /// A value that one function leaves in a record for others.
  struct Passed {
    Id node;
    int phase;
    std::string member;
  };

  struct FieldPlace {
    std::size_t access;
    std::string member;
  };

  void add_words(const std::vector<Size>& values) {
    for (const Size value : values) words_.push_back({slot::zero, value});
  }

  std::string word(Word value) {
    words_.push_back(value);
    return fmt::format("words[{}]", words_.size() - 1);
  }

  std::string print_access(std::size_t number) {
    constexpr std::string_view roles[] = {"input", "induction", "output"};
    constexpr std::string_view steps[] = {"none", "unit", "other"};
    const Access& access = info_.layout.accesses[number];
    Names visits;
    for (const AccessField& field : access.fields) {
      const std::string member = (access.per_element ? element_ : segment_)
                                     .add(field.type == Type::boolean ? Type::u8 : field.type);
      fields_[field.node] = {number, member};
      visits.push_back(fmt::format("Field<{}, {}>{{}}, records.{}...", memory_type_name(field.type),
                                   field.offset, member));
    }
    std::string functions = print_visitor("fields", visits);
    if (info_.plain_values && access.is_scalar()) {
      const AccessField& field = access.fields.front();
      functions += fmt::format(
          "using Scalar = {};\n"
          "template <class R> SF_INLINE static Scalar& scalar(R& record) {{ return record.{}; }}\n",
          memory_type_name(field.type), fields_[field.node].member);
    }
    if (access.origin != ir::no_node) functions += flags({{"from_origin", true}});
    // Other stages are packed only by coincidence, which would compile their kernels again.
    const bool is_regular = !info_.is_ragged() && !info_.is_keyed;
    std::string text = fmt::format(
        "struct Access{} {{\nstatic constexpr Role role = Role::{};\nstatic constexpr int bytes = "
        "{}, alignment = {}, word = {};\n"
        "static constexpr Step element_step = Step::{}, segment_step = Step::{};\n{}{}}};\n",
        number, roles[int(access.role)], access.bytes,
        options_.alignment ? options_.alignment(access) : 1, words_.size(),
        steps[int(access.element_step())], steps[int(access.segment_step())],
        flags({{"packed", is_regular && info_.layout.is_packed(access)}}), functions);
    words_.push_back(access.base);
    add_words(access.segment_strides);
    add_words(access.element_strides);
    return text;
  }

  std::string print_accesses(std::string_view name, bool per_element, bool outputs,
                             unsigned phases) const {
    Names visits;
    for (std::size_t number = 0; number < info_.layout.accesses.size(); ++number) {
      const Access& access = info_.layout.accesses[number];
      if (access.per_element == per_element && (access.role == Access::Role::output) == outputs &&
          (access.phases & phases) != 0 &&
          (outputs || !per_element || read_accesses_.contains(number))) {
        visits.push_back(fmt::format("Access{}{{}}", number));
      }
    }
    return print_visitor(name, visits);
  }

  std::string print_ragged() {
    const ir::Offsets& offsets = *info_.offsets;
    segment_.add(Type::i64, "begin");
    segment_.add(Type::i64, "length");
    std::string text =
        fmt::format("using Offset = {};\nstatic constexpr int offsets_word = {};\n{}",
                    name_of(offsets.type), words_.size(), flags({{"checked", offsets.checked}}));
    words_.push_back(index_.base_of(*stage_.segments));
    add_words({offsets.first, offsets.last});
    for (const Access& access : info_.layout.accesses) {
      if (access.origin == ir::no_node) continue;
      FunctionPrinter body = printer_of_words();
      const std::string origin = body.uniform(access.origin);
      body.assign("result", info_.plain_values ? origin : fmt::format("lane({}, 0)", origin));
      return text + function("i64 origin(const u64* words)", body, "i64");
    }
    return text;
  }

  /// For a function that has nothing but the kernel's arguments.
  FunctionPrinter printer_of_words() {
    return {info_,
            index_,
            {[](Id) { return std::nullopt; }, [this](Word value) { return word(value); }}};
  }

  FunctionPrinter printer(std::function<Text(Id)> value) {
    const auto through_context = [this](Word wanted) {
      const auto [entry, is_new] = context_words_.try_emplace(
          {wanted.slot, wanted.offset.identity()}, context_words_.size(), wanted);
      return fmt::format("context.w{}", entry->second.first);
    };
    FunctionPrinter made(info_, index_, {std::move(value), through_context});
    made.reads_rows = options_.lanes_hold_columns;
    return made;
  }

  Text context_value(Id id) {
    const auto [entry, is_new] = context_members_.try_emplace(id, context_values_.size());
    if (is_new) context_values_.push_back(id);
    return fmt::format("context.c{}", entry->second);
  }

  /// A value of the call or the segment, for a function that runs after `phase` has been reduced.
  /// `map` takes all of them from outside; the others compute what they can.
  Text outer_value(Id id, int phase, bool for_map = false) {
    if (index_.level(id) == Level::call) return context_value(id);
    if (id == index_.begin) return "segment.begin";
    if (id == index_.length) return "segment.length";
    if (const auto field = fields_.find(id); field != fields_.end()) {
      return from_memory(graph_[id].type, "segment." + field->second.member);
    }
    const int ready = index_.ready_after(id);
    const bool is_hoisted = hoisted_members_.contains(id);
    // A loop might not end on the padding that `finish` may see, so `enter` runs it.
    const bool loops =
        graph_[id].op == Op::result && graph_[graph_[id].operands[0]].op == Op::iterate;
    if (!for_map && (ready == phase || (ready < 0 && !is_hoisted && !loops))) return std::nullopt;
    if (!is_hoisted) {
      hoisted_members_[id] = segment_.add(graph_[id].type);
      hoisted_.push_back({id, ready, hoisted_members_[id]});
    }
    return "segment." + hoisted_members_[id];
  }

  void assign_hoisted(FunctionPrinter& body, int phase) {
    // NOLINTNEXTLINE(modernize-loop-convert): printing one may hoist more, for earlier phases
    for (std::size_t next = 0; next < hoisted_.size(); ++next) {
      const Passed value = hoisted_[next];
      if (value.phase == phase) body.assign("segment." + value.member, body.varying(value.node));
    }
  }

  void assign_stores(FunctionPrinter& body, std::string_view record,
                     const std::vector<ir::Store>& stores) {
    for (const ir::Store& store : stores) {
      body.assign(fmt::format("{}.{}", record, fields_.at(store.place).member),
                  to_memory(graph_[store.value].type, body.varying(store.value)));
    }
  }

  void add_fault(Record& record, const std::string& name, Id ir::Phase::*kind) {
    record.add(Type::boolean, name + "_fault");
    if (std::ranges::count(stage_.phases, ir::no_node, kind) == std::ssize(stage_.phases)) return;
    record.add(Type::u32, name + "_site");
    record.add(culprit_type_, name + "_culprit");
  }

  void assign_fault(FunctionPrinter& body, const std::string& name, Id fault) {
    if (fault == ir::no_node) return;
    const ir::Cause cause = ir::cause_of(graph_, fault);
    body.assign(name + "_fault", body.once_per_row(fault));
    body.assign(name + "_site", body.varying(cause.site));
    body.assign(name + "_culprit",
                body.once_per_row(ir::Scalars(graph_).cast(cause.culprit, culprit_type_)));
  }

  /// Whether a row's address needs no gather, and so can be computed with another segment's
  /// element.
  bool is_safe_ahead(Id row) {
    bool gathers = false;
    ir::walk(graph_, graph_[row].operands, [&](Id id) {
      if (fields_.contains(id) || index_.level(id) != Level::element) return false;
      gathers |= graph_[id].op == Op::load;
      return true;
    });
    return !gathers;
  }

  /// Of a phase or of its scans, which see no saved values and store nothing.
  void print_map(PhaseText& out, int number) {
    const ir::Phase& phase = out.phase;
    const bool is_scan = &out == &scans_[number];
    const std::size_t saved_count = is_scan ? 0 : saved_.size();
    const unsigned phase_bit = is_scan ? 0 : 1U << number;
    std::set<std::string> reuses;
    const auto visit_saved = [&](std::size_t saved) {
      return fmt::format("Tag<{}>{{}}, records.{}...", saved, saved_[saved].member);
    };
    const auto given = [&](Id id) -> Text {
      if (index_.level(id) != Level::element) return outer_value(id, number, true);
      for (std::size_t saved = 0; saved < saved_count; ++saved) {
        if (saved_[saved].node != id || saved_[saved].phase >= number) continue;
        reuses.insert(visit_saved(saved));
        return "element." + saved_[saved].member;
      }
      if (graph_[id].op == Op::result && index_.is_stage_scan(graph_[id].operands[0])) {
        const auto [entry, is_new] = running_.try_emplace(id);
        if (is_new) entry->second = element_.add(graph_[id].type);
        return "element." + entry->second;
      }
      const auto field = fields_.find(id);
      if (field == fields_.end()) return std::nullopt;
      read_accesses_.insert(field->second.access);
      return from_memory(graph_[id].type, "element." + field->second.member);
    };
    FunctionPrinter body = printer(given);

    for (const Id item : index_.items(phase)) {
      out.items[item] = out.item.add(graph_[item].type);
      body.assign("result." + out.items[item], body.varying(item));
    }
    if (info_.is_keyed)
      body.assign("result." + out.item.add(graph_[stage_.key].type, "key"),
                  body.varying(stage_.key));
    const Id counted = info_.plain_values ? ir::no_node : counted_by(graph_, scans_[number].phase);
    if (is_scan && !info_.plain_values) {
      if (counted != ir::no_node) body.assign("element.is_counted", body.varying(counted));
      out.text += flags({{"counts", counted != ir::no_node}});
    }
    assign_stores(body, "element", phase.element_stores);
    for (const ir::Store& store : phase.scatters)
      body.scatter(
          store, "element.is_real",
          counted == ir::no_node ? "" : "sf::bit_and(element.is_real, element.is_counted)");
    assign_fault(body, "element.index", phase.element_fault);
    assign_fault(body, "element.key", phase.key_fault);
    Names saves;
    for (std::size_t saved = 0; saved < saved_count; ++saved) {
      if (saved_[saved].phase != number) continue;
      body.assign("element." + saved_[saved].member, body.varying(saved_[saved].node));
      saves.push_back(visit_saved(saved));
    }

    if (options_.lanes_hold_columns && !is_scan && number == 0 && !info_.rows_across.empty()) {
      FunctionPrinter ahead = printer(given);
      for (const Id row : info_.rows_across) {
        if (ahead.is_row(row) && is_safe_ahead(row)) ahead.prefetch_row(row);
      }
      out.text += lane_function("", "prefetch_rows",
                                ", const Segment<W>& segment, const Element<W>& element", ahead);
    }

    const PhaseInfo& facts = out.facts;
    out.text += flags({{"reduces", facts.reduces},
                       {"scans", facts.scans},
                       {"scatters", facts.scatters},
                       {"commutative", facts.commutative},
                       {"uses_segment", facts.uses_segment},
                       {"index_faults", phase.element_fault != ir::no_node},
                       {"key_faults", phase.key_fault != ir::no_node},
                       {"segment_faults", phase.segment_fault != ir::no_node}});
    out.text += print_accesses("inputs", true, false, ~0U) +
                print_accesses("outputs", true, true, phase_bit) +
                print_accesses("results", false, true, phase_bit);
    out.text +=
        print_visitor("saves", saves) + print_visitor("reuses", {reuses.begin(), reuses.end()});
    out.text += out.item.print("Item");
    out.text += lane_function("Item", "map", ", const Segment<W>& segment, Element<W>& element",
                              body, out.item.is_huge());
  }

  void print_finish(int number) {
    const ir::Phase& phase = stage_.phases[number];
    PhaseText& out = phases_[number];
    std::map<Id, Names> results;
    FunctionPrinter body = printer([&](Id id) {
      const ir::Node& node = graph_[id];
      const bool is_own = node.op == Op::result && results.contains(node.operands[0]);
      return is_own ? results[node.operands[0]][node.index] : outer_value(id, number);
    });
    for (std::size_t fold = 0; fold < phase.folds.size(); ++fold) {
      const auto [monoid, first] = out.monoids[fold];
      const Names state = out.state.members_of(
          "state", first, ir::results_of(graph_, monoid, ir::identity_part).size());
      results[phase.folds[fold]] = body.call(graph_[monoid].operands[ir::narrow_part], {state});
    }
    assign_stores(body, "segment", phase.segment_stores);
    assign_fault(body, "segment.index", phase.segment_fault);
    assign_hoisted(body, number);
    out.text += lane_function("", "finish", ", Segment<W>& segment, const State<W>& state", body,
                              out.state.is_huge());
  }

  std::string print_context() {
    FunctionPrinter body = printer_of_words();
    std::string members;
    for (std::size_t number = 0; number < context_values_.size(); ++number) {
      members += fmt::format("  Value<{}, 1> c{};\n",
                             type_name(graph_[context_values_[number]].type), number);
      body.assign(fmt::format("result.c{}", number), body.uniform(context_values_[number]));
    }
    for (const auto& [identity, entry] : context_words_) {
      const auto& [number, value] = entry;
      members += fmt::format("  u64 w{};\n", number);
      body.assign(fmt::format("result.w{}", number), word(value));
    }
    return fmt::format("struct Context {{\n{}}};\n{}", members,
                       function("Context context(const u64* words)", body, "Context"));
  }

  const StageInfo& info_;
  const ProblemOptions& options_;
  const ir::Stage& stage_;
  StageIndex& index_;
  ir::Graph& graph_;
  std::vector<PhaseText> phases_;
  std::vector<PhaseText> scans_;
  /// The members of `Element` that hold the results of scans.
  std::map<Id, std::string> running_;
  std::vector<Word> words_;
  Record segment_;
  Record element_;
  std::unordered_map<Id, FieldPlace> fields_;
  std::set<std::size_t> read_accesses_;
  Type culprit_type_ = widest_culprit(graph_, stage_);
  std::vector<Passed> saved_;
  std::vector<Passed> hoisted_;
  std::unordered_map<Id, std::string> hoisted_members_;
  Ids context_values_;
  std::unordered_map<Id, std::size_t> context_members_;
  /// Each with its number, by slot and offset.
  std::map<std::pair<int, Size::Identity>, std::pair<std::size_t, Word>> context_words_;
};

}  // namespace

Problem print_problem(const StageInfo& info, const ProblemOptions& options) {
  return ProblemPrinter(info, options).run();
}

}  // namespace segfold::codegen
