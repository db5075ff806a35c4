#include "src/cache/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ir/fail.hpp"
#include "segfold/cache.hpp"
#include "src/cache/folder.hpp"

namespace segfold::runtime {
namespace {

// Room for about ten thousand kernels of the usual 15 to 40 KB.
constexpr std::int64_t default_cache_bytes = std::int64_t{256} << 20;
constexpr std::size_t digest_length = 32;

std::atomic<std::int64_t> hits = 0;
std::atomic<std::int64_t> misses = 0;

std::string cache_path() {
  if (std::string path = environment("SEGFOLD_CACHE_DIR"); !path.empty()) return path;
  if (auto base = environment("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/segfold";
  if (auto home = environment("HOME"); home.starts_with('/')) return home + "/.cache/segfold";
  return "";
}

/// The checksum covers the name too, so an entry is valid under its own key only.
Lookup read_entry(const CacheFolder& folder, const std::string& name) {
  Lookup entry = folder.read(name);
  if (!entry.bytes) return entry;
  std::string code = entry.bytes->substr(std::min(digest_length, entry.bytes->size()));
  if (entry.bytes->starts_with(digest({name, code}))) return {std::move(code), ""};
  return {std::nullopt, fmt::format("the entry {} in {} is damaged", name, folder.path())};
}

std::string entry_name(const CacheKey& key) {
  return fmt::format("{}-{}", key.recipe, *key.compiler);
}

Lookup find_entry(const CacheFolder& folder, const CacheKey& key) {
  if (key.compiler) return read_entry(folder, entry_name(key));
  Lookup entry{std::nullopt, folder.problem()};
  for (const std::string& name : folder.names_starting_with(key.recipe)) {
    entry = read_entry(folder, name);
    if (entry.bytes) break;
  }
  return entry;
}

std::string explain_miss(const CacheFolder& folder, const std::string& problem) {
  if (problem.empty())
    return fmt::format("the kernels needed are not in the cache {}", folder.path());
  return fmt::format("the kernel cache cannot be used ({})", problem);
}

}  // namespace

std::string digest(const std::vector<std::string_view>& parts) {
  std::string text;
  for (const std::string_view part : parts) text += fmt::format("{}:{}", part.size(), part);
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string cached(const CacheKey& key,
                   const std::function<std::string(const std::string&)>& compile, Storing storing) {
  const std::int64_t limit = environment_number("SEGFOLD_CACHE_BYTES", default_cache_bytes);
  const CacheFolder folder(cache_path());
  Lookup entry = find_entry(folder, key);
  if (entry.bytes) {
    ++hits;
    return std::move(*entry.bytes);
  }
  ++misses;
  std::string code = compile(explain_miss(folder, entry.problem));
  if (key.compiler) {
    const std::string name = entry_name(key);
    const std::string problem = folder.publish(name, digest({name, code}) + code);
    if (storing == Storing::required && !problem.empty())
      fail("a kernel that was compiled ahead of time cannot be kept: {}", problem);
    folder.trim(limit);
  }
  return code;
}

std::vector<std::string> cached_compilers(std::string_view prefix) {
  std::vector<std::string> names = CacheFolder(cache_path()).names_starting_with(prefix);
  for (std::string& name : names) name.erase(0, name.rfind('-') + 1);
  return names;
}

std::string why_none_is_cached() {
  const CacheFolder folder(cache_path());
  return explain_miss(folder, folder.problem());
}

}  // namespace segfold::runtime

segfold::CacheStatus segfold::cache_status() {
  const std::string path = runtime::cache_path();
  const runtime::CacheFolder folder(path);
  return {folder.problem().empty() ? path : "", folder.problem(), runtime::hits, runtime::misses};
}
