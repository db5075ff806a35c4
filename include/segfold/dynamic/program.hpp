#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "segfold/dynamic/builder.hpp"
#include "segfold/dynamic/memory.hpp"
#include "segfold/plan.hpp"

namespace segfold {
class Profile;
}

namespace segfold::runtime {
class ProgramState;
}

namespace segfold::dynamic {

/// Refers to its view or segments, which must outlive the call that it is passed to.
struct Argument {
  const View* view = nullptr;
  const Segments* segments = nullptr;
  Literal scalar;

  Argument() = default;
  // NOLINTBEGIN(google-explicit-constructor): argument lists are written as plain lists
  Argument(const View& array) : view(&array) {}
  Argument(const Buffer& buffer) : view(&buffer.view) {}
  Argument(const Segments& runs) : segments(&runs) {}
  Argument(Literal literal) : scalar(literal) {}
  // NOLINTEND(google-explicit-constructor)
};

using Arguments = std::span<const Argument>;
using Outputs = std::span<const View* const>;

/// A callable program. Copies share compiled kernels, and any number of threads may call one.
class SEGFOLD_API Program {
 public:
  explicit Program(Definition definition, Options options = {});

  const Definition& definition() const;
  /// The same program with the selector overruled.
  Program with(Options options) const;
  /// The same program with the profile's choices, for the calls that it has some for.
  Program tuned(const Profile& profile) const;

  /// Synchronises if the extents of a result depend on data. `enqueue` leaves that until later.
  std::vector<Buffer> operator()(Arguments arguments) const;
  std::vector<LazyBuffer> enqueue(Arguments arguments) const;
  /// An extent that depends on data may be less than the output's, which is then a capacity.
  void into(Outputs outputs, Arguments arguments) const;
  /// These three read only the shapes, strides and alignment of arrays, so null views will do.
  Plan explain(Arguments arguments) const;
  /// Compiles and loads the call's kernels, and runs nothing.
  Plan compile(Arguments arguments) const;
  /// Compiles them into the kernel cache for a card such as "H100", which need not be present.
  Plan compile_for(std::string_view gpu_model, Arguments arguments) const;

  std::vector<Buffer> operator()(std::initializer_list<Argument> arguments) const {
    return (*this)(Arguments(arguments.begin(), arguments.size()));
  }
  void into(std::initializer_list<const View*> outputs,
            std::initializer_list<Argument> arguments) const {
    into(Outputs(outputs.begin(), outputs.size()), Arguments(arguments.begin(), arguments.size()));
  }
  Plan explain(std::initializer_list<Argument> arguments) const {
    return explain(Arguments(arguments.begin(), arguments.size()));
  }

 private:
  friend class Accumulator;
  std::shared_ptr<runtime::ProgramState> state_;
};

}  // namespace segfold::dynamic
