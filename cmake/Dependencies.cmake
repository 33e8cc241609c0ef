find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
if(SOFTWARP_FUZZ)
  return()
endif()

find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)

# Only the toolkit's headers and compiler are used, never its libraries. Where ./dev found no
# suitable toolkit, it has put one in .cache/cuda.
find_program(NVCC nvcc REQUIRED
             HINTS ENV CUDA_HOME ${PROJECT_SOURCE_DIR}/.cache/cuda /usr/local/cuda PATH_SUFFIXES bin)
file(REAL_PATH ${NVCC} nvcc_file)
cmake_path(GET nvcc_file PARENT_PATH CUDA_BIN_DIR)
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED NO_CACHE
          HINTS ${CUDA_BIN_DIR}/../include ${CUDA_BIN_DIR}/../targets/x86_64-linux/include)
find_library(static_runtime cudart_static REQUIRED NO_CACHE
             HINTS ${CUDA_INCLUDE_DIR}/../lib ${CUDA_INCLUDE_DIR}/../lib64)
add_library(cuda_static_runtime INTERFACE) # for the examples and the tests' programs
target_link_libraries(cuda_static_runtime INTERFACE ${static_runtime} Threads::Threads
                                                    ${CMAKE_DL_LIBS} rt)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR})
