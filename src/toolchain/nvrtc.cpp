// Kernels for a GPU. NVRTC is loaded at run time, so the library starts on machines without it.
#include <dlfcn.h>
#include <link.h>
#include <nvrtc.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "codegen/embedded.hpp"
#include "ir/fail.hpp"
#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"
#include "src/toolchain.hpp"
#include "src/toolchain/recipe.hpp"
#include "src/toolchain/shielded.hpp"

#define NVRTC_FUNCTION(function) find<decltype(function)>(#function)

namespace segfold::runtime {
namespace {

/// SEGFOLD_NVRTC_FOLDER and SEGFOLD_NVRTC_FILE name the library that segfold was built against.
std::vector<std::string> nvrtc_paths() {
  if (std::string chosen = environment("SEGFOLD_NVRTC"); !chosen.empty()) return {chosen};
  return {SEGFOLD_NVRTC_FOLDER "/" SEGFOLD_NVRTC_FILE, "/usr/local/cuda/lib64/" SEGFOLD_NVRTC_FILE,
          SEGFOLD_NVRTC_FILE};
}

/// Loading NVRTC takes longer than reading the cache, so it is the last way tried to find it.
std::optional<std::string> find_nvrtc() {
  for (const std::string& path : nvrtc_paths()) {
    if (path.find('/') != std::string::npos) {
      if (access(path.c_str(), R_OK) == 0) return path;
    } else if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      const link_map* loaded = nullptr;
      if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0) return loaded->l_name;
    }
  }
  return std::nullopt;
}

/// The library stays loaded for the life of the process, so opening it again costs nothing.
class Nvrtc {
 public:
  explicit Nvrtc(const std::string& path)
      : path_(path), library_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (library_ == nullptr) fail("cannot load NVRTC: {}", dlerror());
  }

  std::string compile(const Recipe& recipe) const {
    Version version;
    check(NVRTC_FUNCTION(nvrtcVersion)(&version.first, &version.second));
    load_builtins(version);
    nvrtcProgram program = nullptr;
    check(NVRTC_FUNCTION(nvrtcCreateProgram)(&program, recipe.source.c_str(), "kernel.cu", 0,
                                             nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
        &program, NVRTC_FUNCTION(nvrtcDestroyProgram));

    // The limit is that of the whole process, and does not help a thread.
    std::vector<const char*> options = {"-modify-stack-limit=false"};
    for (const std::string& option : recipe.options) options.push_back(option.c_str());
    // It skips declarations that no kernel uses, which saves 10 ms and leaves the code the same.
    if (version >= Version{12, 4}) options.push_back("-minimal");
    // Its own cache would start the driver, and keep a second copy of every kernel.
    if (version >= Version{12, 9}) options.push_back("-no-cache");
    const nvrtcResult result = NVRTC_FUNCTION(nvrtcCompileProgram)(
        program, static_cast<int>(options.size()), options.data());
    if (result != NVRTC_SUCCESS) {
      std::string log = fetch(program, NVRTC_FUNCTION(nvrtcGetProgramLogSize),
                              NVRTC_FUNCTION(nvrtcGetProgramLog));
      std::erase(log, '\0');
      fail_to_compile(fmt::format("NVRTC for {}", recipe.target),
                      fmt::format("{}\n{}", NVRTC_FUNCTION(nvrtcGetErrorString)(result), log));
    }
    std::string ptx = fetch(program, NVRTC_FUNCTION(nvrtcGetPTXSize), NVRTC_FUNCTION(nvrtcGetPTX));
    std::erase(ptx, '\0');
    return fetch(program, NVRTC_FUNCTION(nvrtcGetCUBINSize), NVRTC_FUNCTION(nvrtcGetCUBIN)) + ptx;
  }

 private:
  using Version = std::pair<int, int>;

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) fail("NVRTC lacks {}: install CUDA 12 or newer", name);
    return reinterpret_cast<Function*>(address);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail("NVRTC: {}", NVRTC_FUNCTION(nvrtcGetErrorString)(result));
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
  void load_builtins(Version version) const {
    const std::string file =
        fmt::format("libnvrtc-builtins.so.{}.{}", version.first, version.second);
    dlopen((path_.parent_path() / file).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }

  std::filesystem::path path_;
  void* library_;
};

}  // namespace

std::string compile_cubin(const std::string& source, int architecture, LineInfo lines) {
  const std::string target = fmt::format("sm_{}", architecture);
  Recipe recipe = {codegen::self_contained(source),
                   {"-arch=" + target, "-std=c++20", "--fmad=false", "-default-device"},
                   target};
  if (lines == LineInfo::included) recipe.options.emplace_back("-lineinfo");

  const std::optional<std::string> nvrtc = find_nvrtc();
  CacheKey key = {digest_and_dump(recipe, ".cu"), std::nullopt};
  if (nvrtc) key.compiler = compiler_digest(*nvrtc);
  return cached(key, [&] {
    if (!nvrtc) {
      fail(
          "no NVRTC (looked for {}), and the kernel is not in the cache: install the CUDA "
          "Toolkit, or set SEGFOLD_NVRTC to the path of that library",
          fmt::join(nvrtc_paths(), ", "));
    }
    // While it parses, NVRTC would exit on SIGINT and SIGTERM, and it would then put the host's
    // handlers back without their flags.
    const Nvrtc compiler(*nvrtc);
    return run_shielded([&] { return compiler.compile(recipe); });
  });
}

}  // namespace segfold::runtime
