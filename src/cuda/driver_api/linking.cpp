// Linking at run time. The result is a cubin that holds the PTX of the units that were taken.
#include <cstring>
#include <iterator>
#include <list>

#include "cuda/call.h"
#include "cuda/jit_options.h"
#include "cuda/loading.h"
#include "image/cubin_writer.h"
#include "image/input_file.h"
#include "ptx/externals.h"
#include "ptx/link.h"

using namespace softwarp;
using namespace softwarp::cuda;

namespace {

class LinkState final : public Resource {
 public:
  using Handle = CUlinkState;

  LinkState(Context& owner, const JitOptions& own_options)
      : Resource(owner), options(own_options) {}

  void add(CUjitInputType type, std::string_view bytes, const std::string& name) {
    require_up_to(type, CU_JIT_NUM_INPUT_TYPES - 1);
    if (type == CU_JIT_INPUT_NVVM) unsupported("linking NVVM IR");
    const bool is_library = type == CU_JIT_INPUT_LIBRARY;
    std::vector<ptx::Module> modules;
    try {
      modules = parse_units(image::find_ptx(bytes, name));
    } catch (const image::Error& error) {
      // Programs add libcudadevrt, whether or not they need it.
      if (!is_library || error.kind() != image::Error::Kind::NoPtx) throw;
    }
    const std::lock_guard lock(mutex_);
    std::ranges::move(modules, std::back_inserter(is_library ? members_ : units_));
  }

  std::string& complete() {
    const std::lock_guard lock(mutex_);
    require(!units_.empty());
    std::vector<ptx::Module> taken = units_;
    for (const size_t member : ptx::Archive(members_).members_for(units_)) {
      taken.push_back(members_[member]);
    }
    std::vector<const ptx::Source*> sources;
    sources.reserve(taken.size());
    for (const ptx::Module& module : taken) sources.push_back(module.source.get());
    ptx::require_definitions(ptx::link(std::move(taken)));
    return results_.emplace_back(image::write_cubin(sources));
  }

  const JitOptions options;

 private:
  std::mutex mutex_;
  std::vector<ptx::Module> units_;
  std::vector<ptx::Module> members_;  // of libraries
  std::list<std::string> results_;
};

// Those for one input may only tune its compilation.
void check_input_options(unsigned count, const CUjit_option* options, void** values) {
  const JitOptions checked(count, options, values);
  for (const CUjit_option option : std::span(options, count)) {
    require(option != CU_JIT_WALL_TIME && option != CU_JIT_INFO_LOG_BUFFER &&
            option != CU_JIT_ERROR_LOG_BUFFER && option != CU_JIT_TARGET_FROM_CUCONTEXT &&
            option != CU_JIT_TARGET);
  }
}

}  // namespace

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  return call([&](Driver& driver, Context& context) {
    require(state != nullptr);
    *state = driver.resources.add(
        std::make_shared<LinkState>(context, JitOptions(count, options, values)));
  });
}

CUresult cuLinkAddData_v2(CUlinkState handle, CUjitInputType type, void* data, size_t size,
                          const char* name, unsigned count, CUjit_option* options, void** values) {
  return call([&](Driver&) {
    const auto state = find<LinkState>(handle);
    require(data != nullptr && size != 0);
    check_input_options(count, options, values);
    const char* bytes = static_cast<const char*>(data);
    if (type == CU_JIT_INPUT_PTX) size = strnlen(bytes, size);
    const bool is_named = name != nullptr && *name != '\0';
    state->options.run(
        [&] { state->add(type, {bytes, size}, is_named ? name : next_image_name()); });
  });
}

CUresult cuLinkAddFile_v2(CUlinkState handle, CUjitInputType type, const char* path, unsigned count,
                          CUjit_option* options, void** values) {
  return call([&](Driver&) {
    const auto state = find<LinkState>(handle);
    require(path != nullptr);
    check_input_options(count, options, values);
    state->options.run([&] { state->add(type, image::InputFile(path).bytes(), path); });
  });
}

CUresult cuLinkComplete(CUlinkState handle, void** cubin, size_t* size) {
  return call([&](Driver&) {
    const auto state = find<LinkState>(handle);
    require(cubin != nullptr);
    state->options.run([&] {
      std::string& result = state->complete();
      *cubin = result.data();
      set_if_wanted(size, result.size());
    });
  });
}

CUresult cuLinkDestroy(CUlinkState handle) {
  return call([&](Driver& driver) { driver.resources.destroy<LinkState>(handle); });
}

CUresult cuLinkCreate(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  return cuLinkCreate_v2(count, options, values, state);
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void* data, size_t size,
                       const char* name, unsigned count, CUjit_option* options, void** values) {
  return cuLinkAddData_v2(state, type, data, size, name, count, options, values);
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char* path, unsigned count,
                       CUjit_option* options, void** values) {
  return cuLinkAddFile_v2(state, type, path, count, options, values);
}
