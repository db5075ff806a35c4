#include "bench/machine_code/machine_code.hpp"

#include "src/simulator/cubin.hpp"
#include "src/toolchain.hpp"
#include "tests/cuda/plans.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

constexpr std::int64_t million = 1 << 20;

/// The sm_90 code of a call's one kernel, which must not touch local memory.
bench::MachineCode code_of(const dynamic::Program& program, Matrix matrix) {
  const auto launches = plan_for(program, matrix).launches;
  REQUIRE(launches.size() == 1);
  const std::string cubin = runtime::compile_cubin(launches[0].source, 90);
  auto code = bench::read_machine_code(bench::disassemble(cubin));
  CHECK(code.local_accesses == 0);
  CHECK(simulator::read_kernel_facts(cubin, launches[0].entry).value().local_bytes == 0);
  return code;
}

void check_streams(const bench::MachineCode& code) {
  CHECK(code.whole.vectors_in_flight >= 3);
  for (const bench::Stretch& loop : code.loops) CHECK(loop.vectors_in_flight >= 4);
}

TEST_CASE("the reader of machine code tells batched loads from those that wait for each other") {
  auto code = bench::read_machine_code(R"(
.L_x_0:
  /*0000*/      LDG.E.128.CONSTANT R4, desc[UR6][R2.64] ;
  /*0010*/      LDG.E.128.CONSTANT R8, desc[UR6][R2.64+0x10] ;
  /*0020*/      IADD3 R0, R5, R11, R0 ;
  /*0030*/  @P0 BRA `(.L_x_0) ;
.L_x_1:
  /*0040*/      LDG.E.128.CONSTANT R4, desc[UR6][R2.64] ;
  /*0050*/      FADD R0, R0, -R7 ;
  /*0060*/      LDG.E.128.CONSTANT R8, desc[UR6][R2.64+0x10] ;
  /*0070*/      STL [R1], R8 ;
  /*0080*/  @P0 BRA `(.L_x_1) ;
)");
  REQUIRE(code.loops.size() == 2);
  CHECK(code.loops[0].vectors_in_flight == 2);
  CHECK(code.loops[1].vectors_in_flight == 1);
  CHECK(code.loops[1].bytes_loaded == 32);
  CHECK(code.whole.bytes_loaded == 64);
  CHECK(code.local_accesses == 1);
}

TEST_CASE("every kernel family compiles for sm_80, sm_90 and sm_100", "[assembler]") {
  const codegen::Executable families[] = {
      plan_for(row_sum(), {million, 3}),        plan_for(row_sum(), {million, 702}),
      plan_for(row_sum(), {1, million}),        plan_for(row_mss(), {1, million}),
      plan_for(row_softmax(), {million, 4096}), plan_for(column_sum(), {million, 3}),
      plan_for(doubled(), {1, million})};
  for (const codegen::Executable& family : families) {
    for (const int architecture : {80, 90, 100}) {
      const codegen::Launch& launch = family.launches.at(0);
      CAPTURE(launch.entry, architecture);
      const auto facts = simulator::read_kernel_facts(
          runtime::compile_cubin(launch.source, architecture), launch.entry);
      REQUIRE(facts);
      CHECK(facts->max_threads == launch.threads);
      CHECK(facts->parameter_bytes == 8 * std::ssize(launch.words));
    }
  }
}

TEST_CASE("the published operators stream with several 16-byte loads, and never spill",
          "[nvdisasm][assembler]") {
  const Matrix shapes[] = {{million, 3},    {million, 33}, {million, 702},
                           {million, 4096}, {1, million},  {64, million + 1, 1}};
  for (const auto& [name, program] : published_operators()) {
    for (const Matrix matrix : shapes) {
      CAPTURE(name, matrix.length);
      const auto code = code_of(program, matrix);
      if (&program != &black_scholes()) check_streams(code);  // which reads no elements
    }
  }
}

TEST_CASE("float functions stay in single precision, and constants keep their bits",
          "[nvdisasm][assembler]") {
  const auto program = jit([](Array<float, 2> x) {
    return fma(pow(exp(x), log(abs(x))), round(sqrt(x)) + floor(tanh(x)), erf(x) / atan2(x, x)) *
           -0x1.000002p0F;
  });
  const std::string source = plan_for(program.handle(), {1, million}).launches.at(0).source;
  const std::string code = bench::disassemble(runtime::compile_cubin(source, 90));
  CHECK_THAT(code, mentions("FFMA") && !mentions("DFMA") && !mentions(".F64"));
  CHECK_THAT(code, mentions("-1.00000011920928955"));
}

TEST_CASE("columns, softmax and maps stream likewise", "[nvdisasm][assembler]") {
  check_streams(code_of(column_sum(), {million, 3}));
  check_streams(code_of(column_sum(), {million, 100}));
  check_streams(code_of(doubled(), {1, million}));
  const auto softmax = code_of(row_softmax(), {million, 4096});
  check_streams(softmax);
  CHECK(softmax.whole.bytes_loaded == softmax.whole.bytes_in_flight);  // it reads a row once
}

}  // namespace
}  // namespace segfold::test
