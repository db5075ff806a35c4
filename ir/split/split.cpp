#include "ir/split/split.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/fail.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/sizes.hpp"
#include "ir/split/copier.hpp"
#include "ir/split/totals.hpp"

namespace segfold::ir {
namespace {

using Requirements = std::vector<Requirement>;
/// The nodes that a program gives for each array of the state.
using Part = Id StateArray::*;

[[noreturn]] void refuse(std::string_view reason) {
  fail("accumulator: the program cannot be split, since {}", reason);
}

std::vector<bool> chunked_flags(const Program& program, const std::vector<int>& chunked) {
  if (chunked.empty()) fail("accumulator: list at least one parameter that arrives in chunks");
  std::vector<bool> flags(program.parameters.size());
  for (const int index : chunked) {
    if (index < 0 || index >= std::ssize(flags)) {
      fail("accumulator: there is no parameter {}. The program has {}, counted from 0", index,
           flags.size());
    }
    const Parameter& parameter = program.parameters[index];
    if (!parameter.is_segments && parameter.rank == 0)
      fail("accumulator: a scalar parameter cannot arrive in chunks");
    flags[index] = true;
  }
  return flags;
}

bool names_parameter(const Node& node) {
  return node.op == Op::parameter || node.op == Op::extent ||
         (node.op == Op::ragged && node.operands.empty());
}

Result result_of(const Program& program, Id value) {
  return {program[value].type, {{program[value].type, 0}}, {value}};
}

Parameter array_parameter(std::string name, Type type, int rank) {
  return {std::move(name), false, rank, type, {{type, 0}}};
}

class Splitter {
 public:
  Splitter(const Program& program, const std::vector<int>& chunked)
      : split_{.whole = renumbered(program)},
        is_chunked_(chunked_flags(program, chunked)),
        is_shape_(shape_parameters(split_.whole)),
        roles_(split_.whole, is_chunked_),
        work_(dynamic::Access::program(builder_) = split_.whole),
        tracer_(builder_, "accumulator"),
        totals_(tracer_, roles_) {}

  Split run() && {
    sort_requirements();
    read_results_from_state();
    split_.grows = totals_.grows();
    std::ranges::copy(totals_.requirements(), std::back_inserter(of_chunk_));
    list_settings();
    list_kept();

    split_.arguments.parameters = split_.whole.parameters;
    Copier(work_, split_.arguments).add({}, of_chunk_);
    split_.start = derive(state_results(&StateArray::empty), {}, {});
    split_.start.parameters.push_back(array_parameter("", Type::boolean, 1));
    split_.add = derive(state_results(&StateArray::added), of_chunk_, {&StateArray::earlier}, true);
    split_.merge =
        derive(state_results(&StateArray::merged), {}, {&StateArray::earlier, &StateArray::later});
    split_.finish = derive(results_, of_totals_, {&StateArray::earlier});
    return std::move(split_);
  }

 private:
  /// Each is checked for every chunk, or at the end if it concerns totals.
  void sort_requirements() {
    for (const Requirement& requirement : split_.whole.requirements) {
      const Ids& values = requirement.values;
      const auto any = [&](auto test) {
        return std::ranges::any_of(values, [&](Id id) { return std::invoke(test, roles_[id]); });
      };
      const bool is_equality = requirement.kind == Requirement::Kind::equal_extents;
      if (is_equality && any(&Role::is_length) && any(&Role::is_fixed)) {
        const Node& other = work_[roles_[values[0]].is_fixed() ? values[0] : values[1]];
        const bool is_argument = other.op == Op::extent && other.immediate == 0;
        refuse(fmt::format("{} goes in step with the chunks in {}, and is not chunked itself",
                           is_argument ? fmt::format("argument {}", other.index + 1) : "an axis",
                           requirement.operation));
      }
      const bool bounds_length = requirement.kind == Requirement::Kind::slice_in_range ||
                                 requirement.kind == Requirement::Kind::non_negative ||
                                 (requirement.kind == Requirement::Kind::at_most &&
                                  roles_[values[0]].is_length() != roles_[values[1]].is_length());
      const bool is_of_totals = any(&Role::reads_total) || (bounds_length && any(&Role::is_length));
      (is_of_totals ? of_totals_ : of_chunk_).push_back(requirement);
    }
  }

  void read_results_from_state() {
    results_ = split_.whole.results;
    for (std::size_t number = 1; Result & result : results_)
      read_from_state(result.values, fmt::format("result {}", number++));
    for (Requirement& requirement : of_totals_)
      read_from_state(requirement.values, requirement.operation);
    if (totals_.state().empty()) refuse("no result depends on the chunks");
  }

  void read_from_state(Ids& values, std::string_view what) {
    for (Id& value : values) {
      const Role role = roles_.as_value(value);
      if (!role.refusal.empty()) refuse(role.refusal);
      if (role.reads_chunk) {
        refuse(fmt::format(
            "{} has a place for each element or row of the chunks. Reduce over those, or call the "
            "program itself on each chunk",
            what));
      }
      value = totals_.from_state(value);
    }
  }

  std::vector<Result> state_results(Part part) const {
    std::vector<Result> results;
    for (const StateArray& array : totals_.state())
      results.push_back(result_of(work_, array.*part));
    return results;
  }

  void list_settings() {
    for (std::uint32_t index = 0; const Parameter& parameter : split_.whole.parameters) {
      const int rank = parameter.is_segments ? 1 : parameter.rank;
      for (int axis = is_chunked_[index] ? 1 : 0; axis < rank; ++axis)
        split_.settings.push_back({index, axis});
      if (rank == 0 && parameter.element.type != Type::record)
        split_.settings.push_back({index, Setting::scalar, is_shape_[index]});
      ++index;
    }
  }

  void list_kept() {
    std::set<Kept> kept;
    const auto reads_arguments = [&](const Ids& roots) {
      bool reads = false;
      walk(work_.graph(), roots, [&](Id id) {
        const Node& node = work_[id];
        if (!names_parameter(node) || node.index >= is_chunked_.size()) return true;
        reads = true;
        if (node.op != Op::extent && !is_shape_[node.index])
          kept.insert({node.index, node.immediate});
        return true;
      });
      return reads;
    };
    Ids ends;
    Ids merges;
    for (const Result& result : results_)
      ends.insert(ends.end(), result.values.begin(), result.values.end());
    for (const Requirement& requirement : of_totals_)
      ends.insert(ends.end(), requirement.values.begin(), requirement.values.end());
    for (const StateArray& array : totals_.state()) {
      ends.push_back(array.empty);
      merges.push_back(array.merged);
    }
    reads_arguments(merges);
    split_.needs_arguments = reads_arguments(ends) || !kept.empty();
    split_.kept.assign(kept.begin(), kept.end());
  }

  /// Declares the settings and the kept arguments, and says what they stand for.
  void declare_remembered(Program& program, std::map<Id, Id>& leaves) {
    const auto next = [&] { return static_cast<std::uint32_t>(program.parameters.size()); };
    const auto declare = [&](const Parameter& like, Type type, int rank) {
      program.parameters.push_back(array_parameter(like.name, type, rank));
      return program.add({Op::parameter, type, {}, next() - 1});
    };
    const auto extent = [&](std::uint32_t parameter, int axis) {
      return work_.add({Op::extent, Type::i64, {}, parameter, std::uint64_t(axis)});
    };
    for (const auto [index, axis, sets_shape] : split_.settings) {
      const Parameter& parameter = split_.whole.parameters[index];
      const Type type = axis == Setting::scalar ? parameter.element.type : Type::i64;
      leaves[axis == Setting::scalar ? work_.add({Op::parameter, type, {}, index})
                                     : extent(index, axis)] = declare(parameter, type, 0);
    }
    for (const auto [index, field] : split_.kept) {
      const Parameter& parameter = split_.whole.parameters[index];
      Ids extents;
      if (parameter.is_segments) {
        program.parameters.push_back(parameter);
        const Id segments = program.add({Op::ragged, Type::i64, {}, next() - 1});
        leaves[work_.add({Op::ragged, Type::i64, {}, index})] = segments;
        extents = {program.segment_count(segments)};
      } else {
        const Type type = parameter.fields[field].type;
        const Id array = declare(parameter, type, parameter.rank);
        leaves[work_.add({Op::parameter, type, {}, index, field})] = array;
        extents = program.shape(array);
      }
      for (int axis = 0; const Id own : extents)
        require_equal(program, std::exchange(leaves[extent(index, axis++)], own), own);
    }
  }

  static void require_equal(Program& program, Id a, Id b) {
    if (program.is_on_host(a))
      program.requirements.push_back({Requirement::Kind::equal_extents, "accumulator", {a, b}});
  }

  const StateArray& owner_of(const StateArray& array) const {
    return *std::ranges::find(totals_.state(), array.group_keys, &StateArray::earlier);
  }

  /// A program of its own, whose last parameters are the `states`.
  Program derive(const std::vector<Result>& results, const Requirements& requirements,
                 const std::vector<Part>& states, bool reads_chunk = false) {
    Program program;
    std::map<Id, Id> leaves;
    if (reads_chunk) {
      program.parameters = split_.whole.parameters;
    } else {
      declare_remembered(program, leaves);
    }
    Copier copy(work_, program,
                [&](Id id) { return leaves.contains(id) ? leaves.at(id) : no_node; });
    for (const Part part : states) {
      for (const StateArray& array : totals_.state()) {
        const Id given = array.*part;
        const auto index = static_cast<std::uint32_t>(program.parameters.size());
        program.parameters.push_back(work_.parameters[work_[given].index]);
        const Id own = leaves[given] = program.add({Op::parameter, work_[given].type, {}, index});
        for (int axis = 0; axis < program.rank(own); ++axis) {
          leaves[work_.shape(given)[axis]] = program.shape(own)[axis];
          const Id like = array.group_keys == no_node ? array.empty : owner_of(array).*part;
          require_equal(program, copy(work_.shape(like)[axis]), program.shape(own)[axis]);
        }
      }
    }
    copy.add(results, requirements);
    verify(program);
    return program;
  }

  Split split_;
  std::vector<bool> is_chunked_;
  std::vector<bool> is_shape_;
  Roles roles_;
  dynamic::Builder builder_;
  /// The whole program, with all that is derived from it.
  Program& work_;
  Tracer tracer_;
  Totals totals_;
  std::vector<Result> results_;
  Requirements of_chunk_;
  Requirements of_totals_;
};

}  // namespace

Split split(const Program& program, const std::vector<int>& chunked) {
  return Splitter(program, chunked).run();
}

}  // namespace segfold::ir
