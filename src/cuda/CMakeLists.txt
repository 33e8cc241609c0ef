softwarp_component(cuda softwarp_device softwarp_image cuda_headers)
file(GLOB driver_api CONFIGURE_DEPENDS driver_api/*.cpp)
target_sources(softwarp_cuda PRIVATE ${driver_api})

file(GLOB typedef_headers ${CUDA_INCLUDE_DIR}/cuda*Typedefs.h)
set(entry_points ${CMAKE_CURRENT_BINARY_DIR}/entry_points.def)
# Made while configuring, so that linters find it without a build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS entry_points.cmake
                                                               ${typedef_headers})
include(entry_points.cmake)
softwarp_write_entry_points(${entry_points})
target_include_directories(softwarp_cuda PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

# A misspelt entry point must not compile, and a C program may pass any number for an enumeration.
target_compile_options(softwarp_cuda PRIVATE -Wmissing-declarations PUBLIC -fno-sanitize=enum)

# The one shared library, which holds all of softwarp.
add_library(softwarp_library SHARED $<TARGET_OBJECTS:softwarp_cuda>)
target_link_libraries(softwarp_library PRIVATE softwarp_cuda)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(
  softwarp_library
  PROPERTIES OUTPUT_NAME cuda
             SOVERSION 1
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/softwarp
             LINK_DEPENDS ${exports})
target_link_options(
  softwarp_library PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:-z,nodelete
  LINKER:--gc-sections LINKER:--wrap=__cxa_atexit)
if(NOT SOFTWARP_SANITIZE)
  target_link_options(softwarp_library PRIVATE LINKER:--no-undefined)
endif()
