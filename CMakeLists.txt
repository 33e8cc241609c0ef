cmake_minimum_required(VERSION 3.22)
project(softwarp VERSION 0.1.0 LANGUAGES C CXX)

option(SOFTWARP_TESTS "Build the tests" ON)
option(SOFTWARP_WERROR "Treat compiler warnings as errors" OFF)
set(SOFTWARP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

# Each component depends only on those before it.
foreach(component base ptx image flow isa interp jit device cuda cli)
  add_subdirectory(src/${component})
endforeach()

if(SOFTWARP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
