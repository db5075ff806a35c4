// Kernels for a GPU. NVRTC is loaded at run time, so the library starts on machines without it.
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "codegen/embedded.hpp"
#include "ir/fail.hpp"
#include "ir/stack_room.hpp"
#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"
#include "src/embedder.hpp"
#include "src/once_map.hpp"
#include "src/toolchain.hpp"
#include "src/toolchain/fixed_signals.hpp"
#include "src/toolchain/recipe.hpp"

#define NVRTC_FUNCTION(function) find<decltype(function)>(#function)

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_disable();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_enable();
// NOLINTEND(readability-identifier-naming)

namespace segfold::runtime {
namespace {

/// The oldest release that has C++20.
constexpr int oldest_major = 12;

/// `exit` destroys NVRTC's static objects before it runs the destructors and handlers that the host
/// set up earlier. Unloading it just before lets those load it afresh. Exit handlers run newest
/// first, so one is added whenever NVRTC may have made more such objects.
void keep_until_exit(const std::shared_ptr<void>& library, bool was_used) {
  static auto& kept = *new std::set<std::shared_ptr<void>>;
  const std::lock_guard lock(table_mutex());
  if (!kept.insert(library).second && !was_used) return;
  std::atexit([] {
    std::set<std::shared_ptr<void>> dropped;  // after the lock is released
    const std::lock_guard unloading(table_mutex());
    dropped.swap(kept);
  });
}

/// The library stays loaded until the process exits, so opening it again costs nothing.
class Nvrtc {
 public:
  /// Throws unless the library is there and can compile for the platform.
  Nvrtc(const std::string& name, GpuPlatform platform) {
    // NVRTC never frees a buffer that it makes on loading, and unloading it would show that to a
    // host that runs under LeakSanitizer.
    if (__lsan_disable != nullptr) __lsan_disable();
    void* const opened = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (__lsan_enable != nullptr) __lsan_enable();
    const link_map* loaded = nullptr;
    if (opened == nullptr || dlinfo(opened, RTLD_DI_LINKMAP, &loaded) != 0) fail("{}", dlerror());
    library_.reset(opened, dlclose);
    keep_until_exit(library_, false);
    path_ = loaded->l_name;
    check(NVRTC_FUNCTION(nvrtcVersion)(&version_.first, &version_.second));
    const std::string release = fmt::format("NVRTC {}.{}", version_.first, version_.second);
    if (version_.first < oldest_major) fail("{} is older than CUDA {}", release, oldest_major);

    const int architecture = newest_architecture_up_to(platform.architecture);
    if (architecture == 0) fail("{} does not support sm_{}", release, platform.architecture);
    makes_cubin_ = architecture == platform.architecture;
    architecture_option_ =
        fmt::format("-arch={}_{}", makes_cubin_ ? "sm" : "compute", architecture);
    if (driver_version_needed() > platform.driver_version) {
      fail("{} needs a driver for CUDA {} to run on sm_{}, and this one is for CUDA {}", release,
           cuda_release(driver_version_needed()), platform.architecture,
           cuda_release(platform.driver_version));
    }
  }

  const std::filesystem::path& path() const { return path_; }

  /// A driver runs the cubins of its whole major release, but no PTX that is newer than itself.
  int driver_version_needed() const {
    return 1000 * version_.first + (makes_cubin_ ? 0 : 10 * version_.second);
  }

  std::string compile(const Recipe& recipe, LineInfo lines) const {
    load_builtins();
    nvrtcProgram program = nullptr;
    check(NVRTC_FUNCTION(nvrtcCreateProgram)(&program, recipe.source.c_str(), "kernel.cu", 0,
                                             nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
        &program, NVRTC_FUNCTION(nvrtcDestroyProgram));

    // The limit is that of the whole process, and does not help a thread.
    std::vector<const char*> options = {"-modify-stack-limit=false"};
    for (const std::string& option : recipe.options)
      options.push_back((option.starts_with("-arch=") ? architecture_option_ : option).c_str());
    if (lines == LineInfo::included) options.push_back("-lineinfo");
    // It skips declarations that no kernel uses, which saves 10 ms and leaves the code the same.
    if (version_ >= Version{12, 4}) options.push_back("-minimal");
    // Its own cache would start the driver, and keep a second copy of every kernel.
    if (version_ >= Version{12, 9}) options.push_back("-no-cache");
    const nvrtcResult result = NVRTC_FUNCTION(nvrtcCompileProgram)(
        program, static_cast<int>(options.size()), options.data());
    keep_until_exit(library_, true);
    if (result != NVRTC_SUCCESS) {
      std::string log = fetch(program, NVRTC_FUNCTION(nvrtcGetProgramLogSize),
                              NVRTC_FUNCTION(nvrtcGetProgramLog));
      std::erase(log, '\0');
      fail_to_compile(fmt::format("NVRTC for {}", recipe.target),
                      fmt::format("{}\n{}", NVRTC_FUNCTION(nvrtcGetErrorString)(result), log));
    }
    std::string ptx = fetch(program, NVRTC_FUNCTION(nvrtcGetPTXSize), NVRTC_FUNCTION(nvrtcGetPTX));
    std::erase(ptx, '\0');
    if (!makes_cubin_) return ptx;
    return fetch(program, NVRTC_FUNCTION(nvrtcGetCUBINSize), NVRTC_FUNCTION(nvrtcGetCUBIN)) + ptx;
  }

 private:
  using Version = std::pair<int, int>;

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_.get(), name);
    if (address == nullptr) fail("{} lacks {}", path_.string(), name);
    return reinterpret_cast<Function*>(address);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail("NVRTC: {}", NVRTC_FUNCTION(nvrtcGetErrorString)(result));
  }

  /// 0 if there is none.
  int newest_architecture_up_to(int limit) const {
    int count = 0;
    check(NVRTC_FUNCTION(nvrtcGetNumSupportedArchs)(&count));
    std::vector<int> architectures(count);
    check(NVRTC_FUNCTION(nvrtcGetSupportedArchs)(architectures.data()));
    std::erase_if(architectures, [&](int architecture) { return architecture > limit; });
    return architectures.empty() ? 0 : architectures.back();
  }

  template <class GetSize, class GetBytes>
  std::string fetch(nvrtcProgram program, GetSize get_size, GetBytes get_bytes) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  }

  /// NVRTC opens this library by its bare name, which fails off the system's search path unless
  /// it is loaded already.
  void load_builtins() const {
    const std::string file =
        fmt::format("libnvrtc-builtins.so.{}.{}", version_.first, version_.second);
    dlopen((path_.parent_path() / file).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }

  std::shared_ptr<void> library_;
  std::filesystem::path path_;
  Version version_;
  bool makes_cubin_ = false;
  std::string architecture_option_;
};

/// SEGFOLD_NVRTC_FOLDER and SEGFOLD_NVRTC_FILE name the library that segfold was built against.
/// The oldest release comes last, for the drivers that are too old for that.
std::vector<std::string> nvrtc_names() {
  if (std::string chosen = environment("SEGFOLD_NVRTC"); !chosen.empty()) return {chosen};
  std::vector<std::string> names;
  for (const std::string& file :
       {std::string(SEGFOLD_NVRTC_FILE), fmt::format("libnvrtc.so.{}", oldest_major)}) {
    for (const char* folder : {SEGFOLD_NVRTC_FOLDER "/", "/usr/local/cuda/lib64/"}) {
      if (access((folder + file).c_str(), F_OK) == 0) names.push_back(folder + file);
    }
    names.push_back(file);
  }
  names.insert(names.end(), bundled_tools().nvrtcs.begin(), bundled_tools().nvrtcs.end());
  return names;
}

/// Where the kernels for a platform can come from.
struct Supply {
  std::optional<Nvrtc> nvrtc;
  /// As the cache knows it. Without NVRTC, that of an entry which the driver can run.
  std::string compiler;
  /// Why each NVRTC will not do.
  std::set<std::string> problems;

  [[noreturn]] void fail_for(const std::string& why_missing) const {
    fail(
        "{}, and there is no NVRTC for this GPU and driver ({}). Install a CUDA Toolkit that the "
        "driver supports, set SEGFOLD_NVRTC to the path of its NVRTC, or use Device::cpu()",
        why_missing, fmt::join(problems, "; "));
  }
};

/// Recipes start with their target, and compilers with the driver version that their code needs, so
/// that the names in the cache tell what it has for a platform.
Supply find_supply(GpuPlatform platform, const std::string& recipe_prefix, LineInfo lines) {
  Supply supply;
  for (const std::string& name : nvrtc_names()) {
    try {
      // Loading it runs its initialisers, which may need more stack than the host's thread has.
      const Nvrtc& nvrtc =
          supply.nvrtc.emplace(ir::with_stack_room([&] { return Nvrtc(name, platform); }));
      supply.compiler =
          fmt::format("{}.{}{}", nvrtc.driver_version_needed(), compiler_digest(nvrtc.path()),
                      lines == LineInfo::included ? ".lines" : "");
      return supply;
    } catch (const Error& error) {
      supply.problems.emplace(error.what());
    }
  }
  int needed = 0;
  for (const std::string& compiler : cached_compilers(recipe_prefix)) {
    needed = std::atoi(compiler.c_str());
    if (needed > platform.driver_version) continue;
    supply.compiler = compiler;
    return supply;
  }
  if (needed == 0) supply.fail_for(why_none_is_cached());
  supply.fail_for(
      fmt::format("the cached kernels need a driver for CUDA {}, and this one is for CUDA {}",
                  cuda_release(needed), cuda_release(platform.driver_version)));
}

std::string target_name(GpuPlatform platform) {
  return fmt::format("sm_{}", platform.architecture);
}

}  // namespace

std::string compile_module(const std::string& source, GpuPlatform platform, LineInfo lines,
                           Storing storing) {
  const std::string target = target_name(platform);
  const Recipe recipe = {codegen::self_contained(source),
                         {"-arch=" + target, "-std=c++20", "--fmad=false", "-default-device"},
                         target};
  const std::string name = fmt::format("{}-{}", target, digest_and_dump(recipe, ".cu"));
  const Supply supply = find_supply(platform, name, lines);
  const auto compile = [&](const std::string& why_missing) {
    if (!supply.nvrtc) supply.fail_for(why_missing);
    // While it parses, NVRTC would exit on SIGINT and SIGTERM, and it would then put the host's
    // handlers back without their flags.
    return with_fixed_signals([&] { return supply.nvrtc->compile(recipe, lines); });
  };
  return cached({name, supply.compiler}, compile, storing);
}

std::string compile_cubin(const std::string& source, int architecture, LineInfo lines) {
  std::string code = compile_module(source, {architecture}, lines);
  if (!code.starts_with(ELFMAG)) fail("this NVRTC makes no machine code for sm_{}", architecture);
  return code;
}

void require_kernels_for(GpuPlatform platform) {
  find_supply(platform, target_name(platform) + '-', LineInfo::omitted);
}

}  // namespace segfold::runtime
