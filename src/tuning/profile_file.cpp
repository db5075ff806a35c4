// Profiles as JSON. docs/strategies.md describes the format.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <tuple>

#include "ir/fail.hpp"
#include "segfold/profile.hpp"
#include "src/cache/file.hpp"

namespace segfold {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view profile_format = "segfold-profile";
constexpr int profile_version = 1;

template <class Enum>
Enum named(const Json& entry, const char* field, Enum last) {
  const auto name = entry.at(field).get<std::string>();
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  fail("the {} \"{}\" is unknown", field, name);
}

Options options_of(const Json& entry) {
  const Json& grain = entry.at("grain");
  if (!grain.is_number_integer() || grain < -Options::max_grain || grain > Options::max_grain) {
    fail("a grain is not a whole number from -{0} to {0}", Options::max_grain);
  }
  return {named(entry, "strategy", Strategy::columns), named(entry, "finish", Finish::atomic),
          grain.get<int>()};
}

}  // namespace

bool Profile::Key::operator<(const Key& other) const {
  return std::tie(program, device, shapes) < std::tie(other.program, other.device, other.shapes);
}

Profile Profile::load(const std::string& path) {
  const std::optional<std::string> text = runtime::read_file(path);
  if (!text) fail("cannot read the profile {}: {}", path, runtime::last_error());
  try {
    const Json file = Json::parse(*text);
    if (file.at("format").get<std::string>() != profile_format)
      fail("it is some other kind of JSON file");
    if (const auto version = file.at("version").get<std::int64_t>(); version != profile_version) {
      fail("it has version {}, and this segfold reads version {}", version, profile_version);
    }
    Profile profile;
    for (const Json& entry : file.at("entries").get_ref<const Json::array_t&>()) {
      profile.entries_[{entry.at("program"), entry.at("device"), entry.at("shapes")}] =
          options_of(entry);
    }
    return profile;
  } catch (const std::exception& error) {
    fail("cannot load the profile {}, which must be JSON in UTF-8: {}", path, error.what());
  }
}

void Profile::save(const std::string& path) const {
  Json file{{"format", profile_format}, {"version", profile_version}, {"entries", Json::array()}};
  for (const auto& [key, options] : entries_) {
    file["entries"].push_back({{"program", key.program},
                               {"device", key.device},
                               {"shapes", key.shapes},
                               {"strategy", name_of(options.strategy)},
                               {"finish", name_of(options.finish)},
                               {"grain", options.grain}});
  }
  static std::atomic<int> saves;
  const std::string draft = fmt::format("{}.{}-{}.part", path, getpid(), saves++);
  if (!runtime::write_file(draft, file.dump(2) + '\n') ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    const std::string cause = runtime::last_error();
    std::remove(draft.c_str());
    fail("cannot write the profile {}: {}", path, cause);
  }
}

}  // namespace segfold
