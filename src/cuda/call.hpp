// An executable with its kernels loaded, and how it is enqueued with its scratch memory.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/launch.hpp"
#include "src/cuda/resources.hpp"

namespace segfold::cuda {

class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Resources& resources, const codegen::Executable& executable);
  /// The same call, in the context that follows a reset.
  Call(Resources& resources, const Call& other);

  bool belongs_to(const Resources& resources) const { return &resources == &resources_; }
  void run(CUstream stream, std::span<std::uint64_t> slots, codegen::Numbers numbers) const;

 private:
  struct Kernel {
    std::string entry;
    std::string action;  // for errors
    /// Of its words.
    std::vector<int> slots;
    unsigned threads;
    /// It takes more shared memory than a kernel may by default.
    bool opts_in;
    std::shared_ptr<const Module> module = nullptr;
    CUfunction function = nullptr;
  };

  void load(Kernel& kernel, const std::string& source) const;
  void capture(CUgraph graph, CUstream stream, std::span<std::uint64_t> slots,
               codegen::Numbers numbers) const;
  void launch_in(const Workspace& workspace, CUstream stream, std::span<std::uint64_t> slots,
                 codegen::Numbers numbers) const;
  void launch_all(CUstream stream, std::span<const std::uint64_t> slots,
                  codegen::Numbers numbers) const;

  Resources& resources_;
  std::vector<Kernel> kernels_;
  bool may_fault_;
  mutable std::atomic<bool> is_warm_ = false;
};

}  // namespace segfold::cuda
