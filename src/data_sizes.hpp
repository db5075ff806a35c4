// Calls whose sizes depend on data.
//
// A plan needs a bound for each such size that it stores. Where the arguments' shapes give none, a
// first run *measures* the size, and passes it on in a hidden parameter. Nothing is kept from call
// to call, so memory follows the data and bits follow the arguments.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <vector>

#include "ir/measure.hpp"
#include "segfold/dynamic/program.hpp"

namespace segfold::runtime {

struct Prepared;

class DataSizes {
 public:
  /// The arguments of a call, then the hidden ones.
  struct Arguments : boost::container::small_vector<dynamic::Argument, 16> {
    explicit Arguments(dynamic::Arguments given) : small_vector(given.begin(), given.end()) {}
    // NOLINTNEXTLINE(google-explicit-constructor): it is passed wherever those are
    operator dynamic::Arguments() const { return {data(), size()}; }
  };

  /// A program that a call runs, with a guess for each size that it would be given.
  struct Run {
    const ProgramState* state;
    Arguments arguments;
    bool measures = false;
  };

  DataSizes(const ProgramState& origin, ir::Checking checking);
  ~DataSizes();

  std::vector<dynamic::LazyBuffer> call(const dynamic::Device& device,
                                        dynamic::Arguments arguments) const;
  void call_into(const dynamic::Device& device, dynamic::Outputs outputs,
                 dynamic::Arguments arguments, void* faults = nullptr) const;
  /// In order, for one of those two. It reads no element.
  std::vector<Run> runs(dynamic::Arguments arguments, bool into) const;

 private:
  class Bounded;

  bool outgrows(dynamic::Arguments arguments, const Prepared& prepared) const;
  /// Turns the last result into the extents of the others.
  void take_extents(std::vector<dynamic::LazyBuffer>& results) const;

  const ir::Program& program_;
  ir::ResultExtents extents_;
  std::unique_ptr<const Bounded> into_;
  /// These two list the extents of the results in a last one. The second measures all of them.
  std::unique_ptr<const Bounded> allocating_;
  std::unique_ptr<const Bounded> exact_;
};

/// Unchecked if any `Segments` are.
ir::Checking checking_of(dynamic::Arguments arguments);

/// Stands in for a size that has not been measured: the longest axis of any argument.
std::int64_t guess_size(dynamic::Arguments arguments);

}  // namespace segfold::runtime
