#include "tests/support/planning.hpp"

#include <algorithm>

namespace segfold::test {
namespace {

struct Unloaded final : runtime::Loaded {
  explicit Unloaded(const codegen::Executable& planned) : Loaded(planned), executable(planned) {}

  void run(void*, std::span<std::uint64_t>, codegen::Numbers) const override {
    throw Error("this device only plans");
  }

  codegen::Executable executable;
};

bool same_kernel(const codegen::Launch& a, const codegen::Launch& b) {
  return a.source == b.source && a.entry == b.entry && a.threads == b.threads &&
         std::ranges::equal(a.words, b.words, {}, &codegen::Word::slot, &codegen::Word::slot);
}

}  // namespace

std::unique_ptr<const runtime::Loaded> PlanningBackend::load(
    const codegen::Executable& executable) {
  ++loads_;
  return std::make_unique<Unloaded>(executable);
}

std::string PlanningBackend::difference_from_fresh(runtime::ProgramState& state,
                                                   dynamic::Arguments arguments) {
  const runtime::Prepared& prepared = state.prepare(*this, arguments, {});
  const codegen::Executable& used = static_cast<const Unloaded&>(*prepared.plan->loaded).executable;
  ir::Call call;
  codegen::Executable fresh;
  try {
    call = state.signature().describe(arguments, std::nullopt);
    fresh = state.plan(target_, call);
  } catch (const Error& error) {
    return fmt::format("a fresh plan is refused: {}", error.what());
  }
  if (!std::ranges::equal(used.launches, fresh.launches, same_kernel)) return "the kernels differ";
  if (used.may_fault != fresh.may_fault) return "only one may fault";

  std::vector<ir::Size> numbers = codegen::numbers_of(fresh);
  for (std::size_t result = 0; result < call.results.size(); ++result) {
    const auto& extents = call.results[result].extents;
    numbers.insert(numbers.end(), extents.begin(),
                   extents.begin() + std::ptrdiff_t(prepared.plan->results[result].rank));
  }
  if (std::ranges::equal(numbers, prepared.numbers, {}, &ir::Size::hint)) return "";
  return fmt::format("the numbers are {}, and afresh {}", fmt::join(prepared.numbers, " "),
                     fmt::join(numbers, " "));
}

std::vector<codegen::Target> planning_targets() {
  return {codegen::Cpu{.name = "AVX-512", .vector_bytes = 64}, codegen::Gpu{}};
}

}  // namespace segfold::test
