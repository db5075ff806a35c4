// Runs a program and compares it with the reference interpreter:
//
//   CHECK(test::difference(program, buffer, 2.0f) == "");
//   CHECK(test::difference_within({.relative = 1e-5}, program, buffer, 2.0f) == "");
#pragma once

#include <string>
#include <vector>

#include "ir/interpret.hpp"
#include "segfold/segfold.hpp"

namespace segfold::test {

/// A float may be off by `absolute + relative * |expected|`. With neither, its bits must match.
/// Any NaN matches any other, and integers are always exact.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Exact for every element type.
using Numbers = std::vector<long double>;

/// The elements of an array that holds no structs.
Numbers numbers_of(const dynamic::View& view);
/// The reverse. Floats round, and integers must fit.
dynamic::Buffer upload_as(Type type, const Device& device, const Numbers& numbers,
                          const std::vector<std::int64_t>& extents);

/// What the interpreter gives for some arguments. Make one and compare several runs with it.
class Reference {
 public:
  Reference(const dynamic::Program& program, dynamic::Arguments arguments);

  template <class Result, class... Parameters>
  explicit Reference(const Program<Result(Parameters...)>& program, const auto&... arguments)
      : Reference(program.handle(), detail::ArgumentList<Parameters...>(arguments...).span()) {}

  /// The numbers of one result. A struct gives each of its fields in turn.
  Numbers operator[](std::size_t result) const;

  /// How many the interpreter took.
  std::int64_t operations() const { return operations_; }

  /// Describes the first element that differs, or is empty.
  std::string difference(const std::vector<dynamic::Buffer>& results, Tolerance tolerance) const;

  template <class Result, class... Parameters>
  std::string difference(Tolerance tolerance, const Program<Result(Parameters...)>& program,
                         const auto&... arguments) const {
    const detail::ArgumentList<Parameters...> list(arguments...);
    return difference(program.handle()(list.span()), tolerance);
  }

 private:
  dynamic::Definition definition_;
  std::int64_t operations_ = 0;
  std::vector<ir::HostArray> expected_;
};

std::string difference_within(Tolerance tolerance, const auto& program, const auto&... arguments) {
  return Reference(program, arguments...).difference(tolerance, program, arguments...);
}

std::string difference(const auto& program, const auto&... arguments) {
  return difference_within({}, program, arguments...);
}

}  // namespace segfold::test
