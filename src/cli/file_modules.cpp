#include "cli/file_modules.h"

#include "ptx/link.h"
#include "ptx/parse.h"

namespace softwarp::cli {

ptx::Module FileModules::complete(ptx::Module module) {
  if (units_.size() == 1 || ptx::undefined_in(module).empty()) return module;
  if (!archive_) {
    for (const image::Unit& unit : units_) {
      try {
        members_.push_back(ptx::parse(source_of(unit)));
      } catch (const ptx::Error&) {
        continue;  // what only it defines stays undefined, and is reported as that
      }
    }
    archive_.emplace(members_);
  }
  std::vector<ptx::Module> taken;
  taken.push_back(std::move(module));
  for (const size_t member : archive_->members_for(taken)) taken.push_back(members_[member]);
  return ptx::link(std::move(taken));
}

}  // namespace softwarp::cli
