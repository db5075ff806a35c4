// What a device must provide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "codegen/launch.hpp"
#include "codegen/target.hpp"

namespace segfold::runtime {

/// An `Executable` with its kernels compiled and loaded, for any call of its size class.
class Loaded {
 public:
  explicit Loaded(const codegen::Executable& executable);
  virtual ~Loaded() = default;

  /// Fills the scratch and counters slots, and that of faults unless it is set, and runs or
  /// enqueues every launch. Any number of threads may call it at once.
  virtual void run(void* stream, std::span<std::uint64_t> slots,
                   codegen::Numbers numbers) const = 0;
  /// With the sizes that the executable was made for.
  void run_as_planned(void* stream, std::span<std::uint64_t> slots) const {
    run(stream, slots, codegen::Numbers(planned_.data()));
  }

 private:
  std::vector<std::int64_t> planned_;
};

/// Backends are never destroyed, so handles to them need no reference count.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const codegen::Target& target() const = 0;

  /// Aligned to 256 bytes. Releasing it waits for, or is ordered after, the work that uses it.
  virtual std::shared_ptr<void> allocate(std::size_t bytes, void* stream) = 0;
  /// Has read `host` when it returns, and the data is then visible to every stream.
  virtual void upload(void* device, const void* host, std::size_t bytes, void* stream) = 0;
  /// Synchronises the stream.
  virtual void download(void* host, const void* device, std::size_t bytes, void* stream) = 0;
  /// Waits for the stream, and raises a pending fault once.
  virtual void synchronize(void* stream) = 0;
  /// The device's address of the `FaultRecords` that `synchronize` reads, or null if runs throw.
  virtual void* fault_records(void* /*stream*/) { return nullptr; }
  /// Whether its work goes into a graph, so that nothing may wait for it.
  virtual bool is_capturing(void* /*stream*/) { return false; }

  /// Kernels with the same source are shared, and unloaded some time after their last use.
  virtual std::unique_ptr<const Loaded> load(const codegen::Executable& executable) = 0;

  /// Does for a caller who only loads what the first run of a `Loaded` would do for the others.
  virtual void unload_unused(void* stream) = 0;
  /// Gives back what it keeps for reuse.
  virtual void release_idle() = 0;
};

/// Makes the backend live until the process ends, and known to `release_idle_memory`.
Backend& keep(std::unique_ptr<Backend> backend);

/// Ends the name of a simulated card.
inline constexpr std::string_view simulated_suffix = " (simulated)";

Backend& cpu_backend();
/// These two throw an `Error` that says why when there is no such device.
Backend& cuda_backend(int ordinal);
Backend& simulator_backend(const codegen::Gpu& card = {});

}  // namespace segfold::runtime
