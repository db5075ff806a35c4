#include "codegen/check_offsets.hpp"

#include <fmt/format.h>

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/stage_plan.hpp"
#include "ir/faults.hpp"

namespace segfold::codegen {
namespace {

/// The most that a block can have, so that many loads are in flight.
constexpr int block_threads = 1024;

Launch check_launch(const ir::Operand& operand, int argument, bool on_gpu) {
  const ir::Offsets& offsets = operand.offsets;
  Launch launch;
  launch.entry = "segfold_check_offsets";
  launch.source = fmt::format(
      fmt::runtime(on_gpu ? "#include \"codegen/cuda/segments/check_offsets.cuh\"\n\n"
                            "SF_KERNEL({0}, {2}, 1)(const sf::OffsetCheck<sf::i64> check) {{\n"
                            "  sf::check_offsets<sf::{1}, {2}>(check);\n}}\n"
                          : "#include \"codegen/cpu/check_offsets.hpp\"\n\n"
                            "extern \"C\" __attribute__((visibility(\"default\"), flatten))\n"
                            "void {0}(const sf::u64* words, sf::i64 task, void*) {{\n"
                            "  sf::check_offsets<sf::{1}>(words, task);\n}}\n"),
      launch.entry, name_of(offsets.type), block_threads);
  launch.words = words_of(
      sf::OffsetCheck<Word>{.offsets = {slot::argument(argument)},
                            .segments = number(operand.extents[0] - 1),
                            .element_count = number(offsets.last),
                            .covers = number(offsets.must_cover ? 1 : 0),
                            .most_span = number(offsets.span()),
                            .fault_word = {slot::faults, sizeof(sf::u32)},
                            .fault = number(offsets.must_cover ? uncovered_fault : span_fault)});
  launch.blocks =
      offsets.must_cover ? ceil_divide(operand.extents[0] - 1, sf::offset_check_share) : 1;
  launch.threads = on_gpu ? block_threads : 1;
  return launch;
}

}  // namespace

void add_offset_checks(const ir::Call& call, const Target& target, Executable& executable) {
  for (int argument = 0; argument < std::ssize(call.arguments); ++argument) {
    const ir::Operand& operand = call.arguments[argument];
    const ir::Offsets& offsets = operand.offsets;
    const bool may_fail = offsets.must_cover || offsets.span() < offsets.last - offsets.first;
    if (!may_fail || operand.extents[0] == 1) continue;
    const Launch& launch = executable.launches.emplace_back(
        check_launch(operand, argument, std::holds_alternative<Gpu>(target)));
    executable.may_fault = true;
    Plan::Stage& stage = executable.plan.stages.emplace_back();
    stage.strategy = Strategy::elementwise;
    stage.reason = offsets.must_cover ? "concat needs unchecked offsets to cover all elements"
                                      : "unchecked offsets could span too many elements";
    stage.segments = stage.phases = 1;
    stage.segment_length = operand.extents[0].hint();
    stage.kernels = {summarise(launch)};
  }
}

}  // namespace segfold::codegen
