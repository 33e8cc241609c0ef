#include "cuda/preload/compilers.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "cuda/jit_link.h"
#include "cuda/preload/loaded_object.h"

namespace softwarp::preload {
namespace {

constexpr std::string_view kJitLink = "libnvJitLink.so";

// Its symbols are made to lead to the wrappers, which is where dlsym then finds them. Its code
// stays as it is, for the wrappers to call.
void wrap_jit_link(const dl_phdr_info& library, const ObjectFile& file) {
  const char* name = library.dlpi_name;
  const auto wrap = reinterpret_cast<decltype(&softwarp_wrap_jit_link_function)>(
      find_in_library("softwarp_wrap_jit_link_function", name));
  if (wrap == nullptr) return;
  if (!set_writable(library, true)) {
    return complain(name, "cannot make it keep PTX: ", std::strerror(errno));
  }
  const Symbols symbols = file.symbols(SHT_DYNSYM);
  const int major = symbols.defines("__nvJitLinkCreate_12_0") ? 12 : 13;
  auto* loaded = reinterpret_cast<Elf64_Sym*>(library.dlpi_addr + file.address_of(SHT_DYNSYM));
  for (const Elf64_Sym& symbol : symbols) {
    Elf64_Addr& value = loaded++->st_value;
    if (!is_defined_function(symbol)) continue;
    void* original = reinterpret_cast<void*>(library.dlpi_addr + symbol.st_value);
    if (void* wrapper = wrap(symbols.name_of(symbol), original, major)) {
      value = reinterpret_cast<Elf64_Addr>(wrapper) - library.dlpi_addr;
    }
  }
  set_writable(library, false);
}

// PyCUDA's own variable counts only for modules that are given no options, and CuPy has none. This
// one counts for every build, so it is set only in processes that work for those two.
void add_line_information_to_nvcc() {
  constexpr const char* kVariable = "NVCC_APPEND_FLAGS";
  const char* old = std::getenv(kVariable);
  if (old != nullptr && std::strstr(old, "-lineinfo") != nullptr) return;
  char* flags = nullptr;
  if (asprintf(&flags, "%s -lineinfo", old != nullptr ? old : "") < 0) return;
  setenv(kVariable, flags, 1);
  std::free(flags);
}

}  // namespace

void keep_ptx_of(const dl_phdr_info& library, const ObjectFile& file) {
  if (std::string_view(basename(library.dlpi_name)).starts_with(kJitLink)) {
    wrap_jit_link(library, file);
  } else if (std::strstr(library.dlpi_name, "/pycuda/_driver.") != nullptr) {
    add_line_information_to_nvcc();
  }
}

// CuPy gives nvcc Python's copy of the environment, which its own process is too late to change.
void keep_ptx_in_command(std::span<char* const> arguments) {
  const auto names_cupys_headers = [](std::string_view argument) {
    return argument.starts_with("-I") && argument.ends_with("/cupy/_core/include");
  };
  if (std::string_view(program_invocation_short_name) == "nvcc" &&
      std::ranges::any_of(arguments, names_cupys_headers)) {
    add_line_information_to_nvcc();
  }
}

}  // namespace softwarp::preload
