// A device that plans and never compiles, for tests of which plans are made and reused.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "segfold/jit.hpp"
#include "src/program_state.hpp"

namespace segfold::test {

class PlanningBackend final : public runtime::Backend {
 public:
  explicit PlanningBackend(codegen::Target target) : target_(std::move(target)) {}

  /// Prepares a call as running it would, and describes the first way in which its plan differs
  /// from one made afresh. Empty if there is none. Throws if the call is refused.
  std::string difference_from_fresh(runtime::ProgramState& state, dynamic::Arguments arguments);
  /// How many plans have been lowered, printed and handed over.
  int loads() const { return loads_; }

  const codegen::Target& target() const override { return target_; }
  std::unique_ptr<const runtime::Loaded> load(const codegen::Executable& executable) override;

  std::shared_ptr<void> allocate(std::size_t, void*) override { refuse(); }
  void upload(void*, const void*, std::size_t, void*) override { refuse(); }
  void download(void*, const void*, std::size_t, void*) override { refuse(); }
  void synchronize(void*) override {}
  void unload_unused(void*) override {}
  void release_idle() override {}

 private:
  [[noreturn]] static void refuse() { throw Error("this device only plans"); }

  codegen::Target target_;
  std::atomic<int> loads_ = 0;
};

/// A CPU with AVX-512, and an H100.
std::vector<codegen::Target> planning_targets();

/// What `target` would run for a call. No element is read.
template <class Result, class... Parameters>
auto plan_on(const codegen::Target& target, const Program<Result(Parameters...)>& program,
             const auto&... arguments) {
  const runtime::ProgramState state(program.handle().definition(), {});
  const detail::ArgumentList<Parameters...> list(arguments...);
  return state.plan(target, state.signature().describe(list.span(), std::nullopt));
}

}  // namespace segfold::test
