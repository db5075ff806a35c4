// The CUDA backend, which outlasts resets of its GPU.
#include "src/cuda/device.hpp"

#include <array>
#include <bit>
#include <deque>

#include "ir/fail.hpp"
#include "ir/stack_room.hpp"
#include "src/cuda/call.hpp"
#include "src/once_map.hpp"

namespace segfold::cuda {
namespace {

/// The oldest that the primitives and CUDA 13 support.
constexpr int oldest_architecture = 75;

codegen::Gpu describe(const Driver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.check(driver.device_attribute(&value, which, device),
                 "Device::cuda: reading the GPU's properties");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.device_name(name.data(), name.size(), device),
               "Device::cuda: reading the GPU's name");
  codegen::Gpu card;
  card.name = name.data();
  card.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  card.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  card.threads_per_multiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  card.registers_per_multiprocessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  card.shared_bytes_per_multiprocessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  card.shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  card.l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  if (card.architecture < oldest_architecture) {
    fail("Device::cuda: {} is sm_{}, and segfold needs sm_{} or later. Use Device::cpu()",
         card.name, card.architecture, oldest_architecture);
  }
  return card;
}

class Device final : public runtime::Backend {
 public:
  Device(const Driver& driver, int ordinal)
      : driver_(driver),
        ordinal_(ordinal),
        target_(describe(driver, driver.find_device(ordinal))),
        platform_{card().architecture, driver.version()} {
    // First, since a context takes much of a card that we may turn out to have no use for.
    runtime::require_kernels_for(platform_);
    open_context();
  }

  const codegen::Target& target() const override { return target_; }

  std::shared_ptr<void> allocate(std::size_t bytes, void* stream) override {
    return resources_for(stream).pool.allocate(bytes);
  }

  void upload(void* device, const void* host, std::size_t bytes, void* stream) override {
    if (bytes == 0) return;
    Resources& held = resources();
    const BlockingScope scope(held.context);
    CUstream handle = outside_capture(held, stream, "upload");
    driver_.check(driver_.copy_to_device(device_address(device), host, bytes, handle), "upload");
    driver_.check(driver_.synchronize_stream(handle), "upload");
  }

  void download(void* host, const void* device, std::size_t bytes, void* stream) override {
    Resources& held = resources();
    const BlockingScope scope(held.context);
    CUstream handle = outside_capture(held, stream, "download");
    if (bytes != 0) {
      driver_.check(driver_.copy_to_host(host, device_address(device), bytes, handle), "download");
    }
    wait_and_raise(held, handle);
  }

  void synchronize(void* stream) override {
    Resources& held = resources();
    const BlockingScope scope(held.context);
    wait_and_raise(held, outside_capture(held, stream, "synchronize"));
  }

  void* fault_records(void* stream) override {
    Resources& held = resources();
    const ContextScope scope(held.context);
    const CUdeviceptr records = held.faults.of_stream(driver_.id_of(static_cast<CUstream>(stream)));
    return std::bit_cast<void*>(records);
  }

  bool is_capturing(void* stream) override {
    Resources& held = resources();
    const ContextScope scope(held.context);
    return held.captures.graph_of(static_cast<CUstream>(stream)) != nullptr;
  }

  std::unique_ptr<const runtime::Loaded> load(const codegen::Executable& executable) override;

  void unload_unused(void* stream) override { resources_for(stream).modules.trim(); }

  void release_idle() override { current_.load()->release_idle(); }

  /// Those of the context as it is now.
  Resources& resources() {
    if (Resources* held = current_; !held->context.was_reset()) return *held;
    const std::lock_guard lock(mutex_);
    if (current_.load()->context.was_reset()) {
      release_idle();
      open_context();
    }
    return *current_;
  }

 private:
  const codegen::Gpu& card() const { return std::get<codegen::Gpu>(target_); }

  void open_context() {
    ir::with_stack_room(
        [&] { current_ = &lives_.emplace_back(driver_, ordinal_, card(), platform_); });
  }

  /// For work that does not go to the stream, but must not break its capture.
  Resources& resources_for(void* stream) {
    Resources& held = resources();
    const ContextScope scope(held.context);
    held.captures.notice(static_cast<CUstream>(stream));
    return held;
  }

  static CUstream outside_capture(Resources& held, void* stream, const char* operation) {
    auto* handle = static_cast<CUstream>(stream);
    if (held.captures.graph_of(handle) != nullptr) {
      fail("{}: this waits for a stream that is capturing a graph. Do it outside the capture",
           operation);
    }
    return handle;
  }

  void wait_and_raise(Resources& held, CUstream stream) const {
    driver_.check(driver_.synchronize_stream(stream), "work on the GPU");
    held.pool.trim();
    held.modules.trim();
    held.faults.raise_pending(driver_.id_of(stream));
  }

  const Driver& driver_;
  int ordinal_;
  codegen::Target target_;
  runtime::GpuPlatform platform_;

  std::mutex mutex_;
  std::deque<Resources> lives_;
  std::atomic<Resources*> current_ = nullptr;
};

class LoadedCall final : public runtime::Loaded {
 public:
  LoadedCall(Device& device, const codegen::Executable& executable)
      : Loaded(executable),
        device_(device),
        first_(std::make_shared<Call>(device.resources(), executable)) {}

  void run(void* stream, std::span<std::uint64_t> slots, codegen::Numbers numbers) const override {
    auto* handle = static_cast<CUstream>(stream);
    Resources& resources = device_.resources();
    if (first_->belongs_to(resources)) return first_->run(handle, slots, numbers);
    reloaded_in(resources)->run(handle, slots, numbers);
  }

 private:
  std::shared_ptr<const Call> reloaded_in(Resources& resources) const {
    const std::lock_guard lock(mutex_);
    if (!reloaded_ || !reloaded_->belongs_to(resources))
      reloaded_ = std::make_shared<Call>(resources, *first_);
    return reloaded_;
  }

  Device& device_;
  /// Never replaced, so that only calls after a reset take the lock.
  std::shared_ptr<const Call> first_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Call> reloaded_;
};

std::unique_ptr<const runtime::Loaded> Device::load(const codegen::Executable& executable) {
  return std::make_unique<LoadedCall>(*this, executable);
}

}  // namespace

runtime::Backend& open_device(const Driver& driver, int ordinal) {
  return runtime::keep(std::make_unique<Device>(driver, ordinal));
}

}  // namespace segfold::cuda

namespace segfold::runtime {

Backend& cuda_backend(int ordinal) {
  static auto& devices = *new OnceMap<int, Backend*>;
  return *devices.get(ordinal, [&] { return &cuda::open_device(cuda::system_driver(), ordinal); });
}

}  // namespace segfold::runtime
