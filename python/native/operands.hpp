// The arguments and outputs of one call.
#pragma once

#include <boost/container/small_vector.hpp>
#include <string>
#include <vector>

#include "python/native/memory.hpp"
#include "segfold/dynamic/program.hpp"

namespace segfold::python {

/// A program, and for each of its parameters the operand that it takes.
struct Program {
  dynamic::Program program;
  std::vector<std::size_t> sources;
};

/// Holds Python's arrays, so it must be destroyed with the GIL.
class Operands {
 public:
  using Arguments = boost::container::small_vector<dynamic::Argument, 8>;

  /// Once, when the module is imported.
  static void initialise();

  explicit Operands(std::size_t most) : slots_(most) {}
  Operands(const nb::list& arguments, const nb::list& outputs);

  /// Takes a number, exactly a NumPy array or scalar, a `Buffer` or `Segments`. False for anything
  /// else. If a parameter takes `Segments`, they are made of its array when the call runs.
  bool add(nb::handle operand, bool are_offsets = false);
  bool add_output(nb::handle array);

  /// All that a trace depends on. Four bytes for each argument: a `Form`, the type, the rank, and
  /// a bit for each axis of length 1.
  const std::string& signature() const { return signature_; }
  bool has_numpy_array() const { return has_numpy_array_; }
  /// Needs no GIL.
  Arguments arguments_for(const Program& program);
  /// Releases the GIL. There are no results if there are outputs. On a GPU it waits only if the
  /// program may raise an error there, or if it `must_wait`.
  std::vector<dynamic::Buffer> run(const Program& program, bool must_wait);

 private:
  enum class Form : char { typed, python_number, segments };

  struct Slot {
    HostArray array;
    dynamic::View view;
    std::optional<dynamic::Segments> made;
    dynamic::Argument argument;
  };

  /// Null unless it is an array or a NumPy scalar.
  const dynamic::View* view_of(nb::handle operand, Slot& slot);
  void describe(Form form, Type type = {}, int rank = 0, int unit_axes = 0);

  static inline PyTypeObject* array_type = nullptr;
  static inline PyTypeObject* scalar_type = nullptr;

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
  boost::container::small_vector<const dynamic::View*, 4> outputs_;
  std::string signature_;
  bool has_numpy_array_ = false;
};

}  // namespace segfold::python
