#include "tests/cuda/plans.hpp"

#include <deque>

#include "bench/workloads/fused.hpp"
#include "bench/workloads/published.hpp"
#include "src/signature.hpp"

namespace segfold::test {

codegen::Executable plan_for(const dynamic::Program& program, Matrix matrix, Options options,
                             const codegen::Gpu& gpu) {
  alignas(16) static const std::byte nowhere[128] = {};
  const ir::Program& traced = dynamic::Access::program(program.definition());
  const std::int64_t extents[] = {matrix.rows, matrix.length};
  std::deque<dynamic::View> views;
  std::vector<dynamic::Argument> arguments;
  for (const ir::Parameter& parameter : traced.parameters) {
    if (parameter.rank == 0) {
      arguments.emplace_back(Literal::of(matrix.length));
      continue;
    }
    const int skipped_bytes = matrix.skip * parameter.element.bytes;
    views.push_back(dynamic::Device::cpu().view(parameter.element, nowhere + skipped_bytes,
                                                std::span(extents, parameter.rank), false));
    arguments.emplace_back(views.back());
  }
  return codegen::plan(traced, runtime::Signature(traced).describe(arguments, std::nullopt), gpu,
                       options);
}

const std::vector<Named>& published_operators() {
  static const std::vector<Named> all = {{"sum", workloads::row_sum().handle()},
                                         {"argmax", workloads::row_argmax().handle()},
                                         {"mss", workloads::row_mss().handle()},
                                         {"black-scholes", workloads::black_scholes().handle()}};
  return all;
}

const dynamic::Program& row_sum() { return published_operators()[0].program; }
const dynamic::Program& row_mss() { return published_operators()[2].program; }
const dynamic::Program& black_scholes() { return published_operators()[3].program; }

const dynamic::Program& row_softmax() {
  static const auto program = workloads::row_softmax();
  return program.handle();
}

const dynamic::Program& column_sum() {
  static const auto program = jit([](Array<float, 2> rows) { return sum(rows); });
  return program.handle();
}

const dynamic::Program& doubled() {
  static const auto program = jit([](Array<float, 2> rows) { return rows * 2; });
  return program.handle();
}

}  // namespace segfold::test
