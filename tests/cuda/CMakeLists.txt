softwarp_test(cuda softwarp_library cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(
  cuda_test
  PRIVATE CUDA_ENABLE_DEPRECATED CUDA_HEADER="${CUDA_INCLUDE_DIR}/cuda.h"
          LIBRARY="$<TARGET_FILE:softwarp_library>" BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
# Some tests pass numbers that their enumeration does not have, as a C program can.
target_compile_options(cuda_test PRIVATE -fno-sanitize=enum)

set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx)
add_custom_command(
  OUTPUT kernels.fatbin kernels.cubin
  COMMAND ${NVCC} -fatbin -gencode arch=compute_75,code=compute_75 ${kernels} -o kernels.fatbin
  COMMAND ${NVCC} -cubin -arch=sm_75 ${kernels} -o kernels.cubin
  DEPENDS ${kernels}
  VERBATIM)
target_sources(cuda_test PRIVATE kernels.fatbin kernels.cubin)

target_compile_definitions(cuda_test PRIVATE PRELOAD="$<TARGET_FILE:softwarp_preload>")
add_dependencies(cuda_test softwarp_preload)
