#include "src/cache/cache.hpp"

#include <fmt/format.h>

#include <atomic>
#include <charconv>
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

std::int64_t cache_bytes() {
  const std::string text = environment("SEGFOLD_CACHE_BYTES");
  if (text.empty()) return default_cache_bytes;
  std::int64_t bytes = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, bytes).ptr != end || bytes < 0) {
    fail("SEGFOLD_CACHE_BYTES is '{}': set it to a whole number of bytes, such as {}", text,
         default_cache_bytes);
  }
  return bytes;
}

/// The checksum covers the name too, so an entry is valid under its own key only.
std::optional<std::string> read_entry(const CacheFolder& folder, const std::string& name) {
  const std::optional<std::string> entry = folder.read(name);
  if (!entry || entry->size() < digest_length) return std::nullopt;
  std::string code = entry->substr(digest_length);
  if (!entry->starts_with(digest({name, code}))) return std::nullopt;
  return code;
}

std::string entry_name(const CacheKey& key) {
  return fmt::format("{}-{}", key.recipe, *key.compiler);
}

std::optional<std::string> find_entry(const CacheFolder& folder, const CacheKey& key) {
  if (key.compiler) return read_entry(folder, entry_name(key));
  for (const std::string& name : folder.names_starting_with(key.recipe)) {
    if (auto code = read_entry(folder, name)) return code;
  }
  return std::nullopt;
}

}  // namespace

std::string digest(const std::vector<std::string_view>& parts) {
  std::string text;
  for (const std::string_view part : parts) text += fmt::format("{}:{}", part.size(), part);
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string cached(const CacheKey& key, const std::function<std::string()>& compile) {
  const std::int64_t limit = cache_bytes();
  const CacheFolder folder(cache_path());
  if (auto code = find_entry(folder, key)) {
    ++hits;
    return std::move(*code);
  }
  ++misses;
  std::string code = compile();
  if (key.compiler) {
    const std::string name = entry_name(key);
    folder.publish(name, digest({name, code}) + code);
    folder.trim(limit);
  }
  return code;
}

}  // namespace segfold::runtime

segfold::CacheStatus segfold::cache_status() {
  const std::string path = runtime::cache_path();
  const runtime::CacheFolder folder(path);
  return {folder.problem().empty() ? path : "", folder.problem(), runtime::hits, runtime::misses};
}
