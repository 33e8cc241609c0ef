pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)
softwarp_test(rounding test_support PkgConfig::MPFR)
