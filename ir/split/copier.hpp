// Copies parts of a graph into a program.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/program.hpp"

namespace segfold::ir {

class Copier {
 public:
  /// The node of the target that stands for one of the source, or `no_node` to have it copied.
  using Replace = std::function<Id(Id)>;

  /// The source may be the target's own graph. Variables that are copied get new numbers.
  Copier(const Graph& from, Program& to, Replace replace = {})
      : from_(from), to_(to), replace_(std::move(replace)) {}
  /// Errors go on naming the operations of `from`.
  Copier(const Program& from, Program& to, Replace replace = {})
      : Copier(from.graph(), to, std::move(replace)) {
    operations_ = &from.operations;
  }

  Id operator()(Id root);
  Ids operator()(Ids roots);
  /// Adds copies of these to the target's own.
  void add(const std::vector<Result>& results, const std::vector<Requirement>& requirements);

 private:
  const Graph& from_;
  Program& to_;
  Replace replace_;
  const std::map<Id, std::string>* operations_ = nullptr;
  std::unordered_map<Id, Id> copies_;
};

/// The same program, numbered in an order that does not depend on how it was traced.
Program renumbered(const Program& program);

/// What a lambda of the program returns for these arguments.
Ids call_lambda(Program& program, Id lambda, const std::vector<Ids>& arguments);

}  // namespace segfold::ir
