#include "image/cubin_writer.h"

#include <elf.h>

#include <cstring>
#include <vector>

namespace softwarp::image {

std::string write_cubin(std::span<const ptx::Source* const> units) {
  using namespace std::string_view_literals;
  constexpr std::string_view kNames = "\0.shstrtab\0.nv_debug_ptx_txt\0"sv;

  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add_section = [&](std::string_view name, u32 type, std::string_view contents) {
    sections.push_back({.sh_name = static_cast<u32>(kNames.find(name)),
                        .sh_type = type,
                        .sh_offset = file.size(),
                        .sh_size = contents.size(),
                        .sh_addralign = 1});
    file += contents;
  };
  add_section(".shstrtab", SHT_STRTAB, kNames);
  for (const ptx::Source* unit : units) add_section(".nv_debug_ptx_txt", SHT_PROGBITS, unit->text);
  file.resize(round_up(file.size(), alignof(Elf64_Shdr)));

  // A count too large for the header goes into the first section.
  const bool count_fits = sections.size() < SHN_LORESERVE;
  if (!count_fits) sections.front().sh_size = sections.size();
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_EXEC,
      .e_machine = EM_CUDA,
      .e_version = EV_CURRENT,
      .e_shoff = file.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<u16>(count_fits ? sections.size() : 0),
      .e_shstrndx = 1};
  std::memcpy(file.data(), &header, sizeof header);
  file.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
  return file;
}

}  // namespace softwarp::image
