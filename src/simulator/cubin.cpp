#include "src/simulator/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

namespace segfold::simulator {
namespace {

// Records of the .nv.info sections. nvdisasm prints them as EIATTR_*.
constexpr std::uint8_t sized_format = 4;
constexpr std::uint8_t max_threads = 0x05;
constexpr std::uint8_t min_stack_size = 0x12;
constexpr std::uint8_t parameter_size = 0x19;
constexpr std::uint8_t register_count = 0x2f;

struct Record {
  std::uint8_t format;
  std::uint8_t attribute;
  std::uint16_t value;  // or the size of what follows
};

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

std::optional<Elf64_Shdr> find_section(const char* cubin, const std::string& name) {
  const auto file = read<Elf64_Ehdr>(cubin);
  const auto section = [&](std::size_t index) {
    return read<Elf64_Shdr>(cubin + file.e_shoff + index * file.e_shentsize);
  };
  const char* names = cubin + section(file.e_shstrndx).sh_offset;
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    if (name == names + section(index).sh_name) return section(index);
  }
  return std::nullopt;
}

template <class Visit>
void for_each_record(const char* cubin, const std::string& section_name, Visit visit) {
  const Elf64_Shdr section = find_section(cubin, section_name).value_or(Elf64_Shdr{});
  for (std::size_t at = 0; at < section.sh_size;) {
    const char* bytes = cubin + section.sh_offset + at;
    const auto record = read<Record>(bytes);
    visit(record, bytes + sizeof(Record));
    at += sizeof(Record) + (record.format == sized_format ? record.value : 0);
  }
}

}  // namespace

std::size_t cubin_size(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0) return 0;
  const auto file = read<Elf64_Ehdr>(image);
  return std::max(file.e_shoff + std::size_t{file.e_shnum} * file.e_shentsize,
                  file.e_phoff + std::size_t{file.e_phnum} * file.e_phentsize);
}

std::optional<KernelFacts> read_kernel_facts(std::string_view cubin, std::string_view entry) {
  const char* image = cubin.data();
  const std::string name(entry);
  const std::optional<Elf64_Shdr> code = find_section(image, ".text." + name);
  if (!code) return std::nullopt;
  const int symbol = static_cast<int>(code->sh_info & 0xffffff);

  KernelFacts facts;
  for_each_record(image, ".nv.info", [&](Record record, const char* payload) {
    if (record.format != sized_format || read<int>(payload) != symbol) return;
    if (record.attribute == register_count) facts.registers = read<int>(payload + sizeof(int));
    if (record.attribute == min_stack_size) facts.local_bytes = read<int>(payload + sizeof(int));
  });
  for_each_record(image, ".nv.info." + name, [&](Record record, const char* payload) {
    if (record.attribute == parameter_size) facts.parameter_bytes = record.value;
    if (record.attribute == max_threads) facts.max_threads = read<int>(payload);
  });
  return facts;
}

}  // namespace segfold::simulator
