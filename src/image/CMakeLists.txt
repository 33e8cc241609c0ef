pkg_check_modules(IMAGE_FORMATS REQUIRED IMPORTED_TARGET libelf libzstd liblz4)
softwarp_component(image softwarp_base fmt::fmt PkgConfig::IMAGE_FORMATS)
