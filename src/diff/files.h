// Compares files and folders.
#pragma once

#include <filesystem>

#include "diff/compare.h"

namespace softwarp::diff {

// /dev/null stands for a file that does not exist. These throw std::runtime_error, except about a
// file within a folder, for which there is Report::errors.
Report compare_paths(const std::filesystem::path& left, const std::filesystem::path& right,
                     const Options& options);
Report compare_saved_diff(const std::filesystem::path& path, const Options& options);

}  // namespace softwarp::diff
