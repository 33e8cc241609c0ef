// From the units of an image to a module on the device, and away again.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/module.h"
#include "image/image.h"

namespace softwarp::cuda {

// What messages call an image that has no file.
std::string next_image_name();

// Each unit's listing for this device.
std::vector<ptx::Module> parse_units(const std::vector<image::Unit>& units);

// Parses and links them.
std::shared_ptr<device::Module> load_units(const std::vector<image::Unit>& units,
                                           const device::ModuleHome& home);

// Ends the handles of the module's functions and textures.
void remove_parts(Module& module);

}  // namespace softwarp::cuda
