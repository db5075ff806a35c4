// The stand-in driver: devices and contexts.
#include "src/simulator/system.hpp"

namespace segfold::simulator {
namespace {

/// The version in which cuCtxSynchronize gained a parameter.
constexpr int context_parameter_version = 13000;

CUresult device_count(int* count) {
  return answer([&](System& system) { *count = static_cast<int>(system.cards.size()); });
}

CUresult device(CUdevice* device, int ordinal) {
  return answer([&](System& system) { *device = system.card(ordinal).ordinal; });
}

CUresult device_name(char* name, int length, CUdevice device) {
  return answer([&](System& system) {
    name[system.card(device).description.name.copy(name, length - 1)] = '\0';
  });
}

int attribute_of(const codegen::Gpu& card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return card.threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return card.registers_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return card.shared_bytes_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return card.shared_bytes_per_block;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return static_cast<int>(card.l2_bytes);
    default: throw Refusal{CUDA_ERROR_INVALID_VALUE, "the simulator lacks this attribute"};
  }
}

CUresult device_attribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return answer(
      [&](System& system) { *value = attribute_of(system.card(device).description, attribute); });
}

CUresult device_memory(std::size_t* bytes, CUdevice device) {
  return answer([&](System& system) { *bytes = system.card(device).memory_bytes; });
}

CUresult retain_primary_context(CUcontext* context, CUdevice device) {
  return answer([&](System& system) {
    Card& card = system.card(device);
    if (card.context_id == 0) card.context_id = ++system.contexts_made;
    *context = reinterpret_cast<CUcontext>(&card);
  });
}

CUresult reset_primary_context(CUdevice device) {
  return answer([&](System& system) {
    Card& card = system.card(device);
    system.streams.reset(device);
    free_all_memory(system, card);
    card.events.clear();
    card.context_id = 0;
  });
}

CUresult context_id(CUcontext context, unsigned long long* id) {
  return answer([&](System&) {
    const Card& card =
        context != nullptr ? *reinterpret_cast<Card*>(context) : System::current_card();
    if (card.context_id == 0) throw Refusal{CUDA_ERROR_CONTEXT_IS_DESTROYED, "it was reset"};
    *id = card.context_id;
  });
}

CUresult synchronize_context() {
  return answer([&](System& system) {
    system.check_blocking_call();
    ++system.activity.waits;
    system.streams.synchronize(System::current_card().ordinal);
  });
}

CUresult current_context(CUcontext* context) {
  const ThreadState& thread = this_thread();
  *context = thread.context_count > 0 ? thread.contexts[thread.context_count - 1] : nullptr;
  return CUDA_SUCCESS;
}

CUresult push_context(CUcontext context) {
  return answer_unlocked([&] {
    ThreadState& thread = this_thread();
    if (context == nullptr || thread.context_count == ThreadState::max_contexts) {
      throw Refusal{CUDA_ERROR_INVALID_CONTEXT, "a null context, or too many"};
    }
    thread.contexts[thread.context_count++] = context;
  });
}

CUresult pop_context(CUcontext* context) {
  return answer_unlocked([&] {
    ThreadState& thread = this_thread();
    if (thread.context_count == 0) throw Refusal{CUDA_ERROR_INVALID_CONTEXT, "no current context"};
    *context = thread.contexts[--thread.context_count];
  });
}

}  // namespace

std::vector<Export> device_functions() {
  return {
      SEGFOLD_EXPORT(cuDeviceGetCount, 2000, device_count),
      SEGFOLD_EXPORT(cuDeviceGet, 2000, device),
      SEGFOLD_EXPORT(cuDeviceGetName, 2000, device_name),
      SEGFOLD_EXPORT(cuDeviceGetAttribute, 2000, device_attribute),
      SEGFOLD_EXPORT(cuDeviceTotalMem, 3020, device_memory),
      SEGFOLD_EXPORT(cuDevicePrimaryCtxRetain, 7000, retain_primary_context),
      SEGFOLD_EXPORT(cuDevicePrimaryCtxReset, 11000, reset_primary_context),
      SEGFOLD_EXPORT(cuCtxGetId, 12000, context_id),
      SEGFOLD_EXPORT_UNTIL(cuCtxSynchronize, 2000, context_parameter_version, synchronize_context),
      SEGFOLD_EXPORT(cuCtxGetCurrent, 4000, current_context),
      SEGFOLD_EXPORT(cuCtxPushCurrent, 4000, push_context),
      SEGFOLD_EXPORT(cuCtxPopCurrent, 4000, pop_context)};
}

}  // namespace segfold::simulator
