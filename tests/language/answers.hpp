// A program, its arguments and its answers, checked in the interpreter and on a device.
#pragma once

#include "tests/language/common.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {

/// The interpreter must give these first results, and the device all of its bits.
template <class Program>
void check_answers(const std::vector<Numbers>& answers, const Program& program,
                   const auto&... arguments) {
  const Reference reference(program, arguments...);
  for (std::size_t result = 0; result < answers.size(); ++result) {
    const Numbers found = reference[result];
    CAPTURE(result, found, answers[result]);
    CHECK(std::ranges::equal(found, answers[result],
                             [](long double a, long double b) { return is_near(a, b); }));
  }
  CHECK(reference.difference({}, program, arguments...) == "");
}

/// Calls the program and waits, so that any error is raised.
void run(const Device& device, const auto& program, const auto&... arguments) {
  program(arguments...);
  device.synchronize();
}

inline Segments runs_of(const Device& device, const std::vector<int>& lengths) {
  return device.segments(device.upload(offsets_of(lengths)));
}

}  // namespace segfold::test
