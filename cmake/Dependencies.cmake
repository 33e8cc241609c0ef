find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)

# Only the toolkit's headers and compiler are used, never its libraries.
find_program(NVCC nvcc REQUIRED HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
file(REAL_PATH ${NVCC} nvcc_file)
cmake_path(GET nvcc_file PARENT_PATH CUDA_BIN_DIR)
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED HINTS ${CUDA_BIN_DIR}/../include)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR})
