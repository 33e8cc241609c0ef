// `softwarp doctor`: what this machine offers, and whatever would keep a program from running.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/report.h"
#include "cli/text.h"
#include "cli/trouble.h"
#include "cuda/closed_libraries.h"
#include "device/code_cache.h"
#include "image/elf_file.h"
#include "image/input_file.h"
#include "ptx/demangle.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostKernelsNamed = 10;

void say(std::string_view topic, std::string_view text) { fmt::print("{:9}{}\n", topic, text); }

const char* describe(Simd simd) {
  constexpr std::array kLevels = {"neither AVX2 nor AVX-512, so kernels run slowly", "AVX2",
                                  "AVX-512"};
  return kLevels.at(static_cast<size_t>(simd));
}

std::string describe_cache() {
  const std::optional<device::CodeCache> cache = device::CodeCache::of_user();
  if (!cache) return "none, so each run compiles again; set XDG_CACHE_HOME to a full path";
  std::error_code error;
  fs::create_directories(cache->folder(), error);
  if (access(cache->folder().c_str(), W_OK) != 0)
    return fmt::format("{} cannot be written; set XDG_CACHE_HOME", cache->folder().string());
  return fmt::format("{}, with {}", cache->folder().string(),
                     counted(cache->usage().entries, "compiled kernel"));
}

fs::path find_program(const std::string& name) {
  const char* folders = std::getenv("PATH");
  if (name.find('/') != name.npos || fs::exists(name) || folders == nullptr) return name;
  for (const std::string_view folder : split(folders, ":")) {
    if (fs::path path = fs::path(folder) / name; access(path.c_str(), X_OK) == 0) return path;
  }
  throw Trouble("{}: there is no such file, here or on PATH", name);
}

class Examination {
 public:
  explicit Examination(const fs::path& program, unsigned architecture) {
    say("program", program.string());
    const image::InputFile file(program);
    const bool is_script = file.bytes().starts_with("#!");
    if (!is_script && !file.bytes().starts_with(image::kElfMagic))
      throw Trouble("{}: this is not a program; try `softwarp inspect`", program.string());
    const image::Linkage linkage =
        is_script ? image::Linkage{} : image::read_linkage(file.bytes(), program);
    if (access(program.c_str(), X_OK) != 0) object("it is not executable", "run chmod +x on it");
    if (!is_script) examine_linkage(linkage);
    if (linkage.has_kernels) examine_kernels(program, architecture);
    has_kernels_ = linkage.has_kernels;
  }

  int conclude() const {
    say("verdict", has_problem_   ? "it cannot run, or not all of it"
                   : has_kernels_ ? "it can run"
                                  : "it can start, but has no kernels of its own. Those that it "
                                    "loads or compiles need PTX");
    return has_problem_ ? kExitFault : kExitSuccess;
  }

 private:
  void object(std::string_view problem, std::string_view remedy) {
    say("problem", problem);
    say("  fix", remedy);
    has_problem_ = true;
  }

  void examine_linkage(const image::Linkage& linkage) {
    if (linkage.libraries.empty())
      object("it is linked statically, so softwarp cannot get in", "link it without -static");
    if (linkage.has_kernels && !linkage.names_runtime) {
      object("its CUDA runtime is linked statically and stripped of symbols",
             "link it with -cudart shared, or do not strip it");
    }
    for (const std::string& library : linkage.libraries) {
      if (const char* name = cuda::closed_library_at(library)) {
        object(fmt::format("it links {}, a closed library whose calls fail", name),
               "test what does not call it, or use a header library such as CUB");
      } else if (library.starts_with("libcudart.so.10") || library.starts_with("libcudart.so.11")) {
        object("it needs " + library, "build it with CUDA 12 or 13");
      }
    }
  }

  void examine_kernels(const fs::path& program, unsigned architecture) {
    std::optional<FileModules> modules;
    try {
      modules.emplace(program, architecture);
    } catch (const std::runtime_error& error) {
      return object(error.what(), "build it with PTX, as -arch=sm_80 does");
    }
    size_t kernels = 0;
    size_t refused = 0;
    for (const image::Unit& unit : modules->units()) {
      const ModuleReport report = make_report(unit, *modules);
      if (report.error) object(report.source + ": " + report.error->message, kInspect);
      kernels += report.kernels.size();
      for (const KernelReport& kernel : report.kernels) {
        if (kernel.summary.obstacles.empty() || ++refused > kMostKernelsNamed) continue;
        object(ptx::demangle(kernel.function->name) + ": " + kernel.summary.obstacles[0].message,
               kInspect);
      }
    }
    say("kernels", fmt::format("{} with PTX, of which {} can run", kernels, kernels - refused));
  }

  static constexpr const char* kInspect =
      "`softwarp inspect` has the details; a build for sm_80 avoids newer instructions";

  bool has_problem_ = false;
  bool has_kernels_ = false;
};

}  // namespace

int doctor(const std::string& program) {
  const device::Options options = device::options_from_environment();
  say("CPU", describe(host_simd()));
  say("cores", fmt::format("{} available, {}", device::available_cores(),
                           counted(options.threads, "worker thread")));
  say("cache", describe_cache());
  if (program.empty()) return kExitSuccess;
  return Examination(find_program(program), options.architecture).conclude();
}

}  // namespace softwarp::cli
