add_custom_command(
  OUTPUT kernel.o
  COMMAND ${NVCC} -c -Xcompiler=-fPIC -arch=compute_80 -code=compute_80
          ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cu -o kernel.o
  DEPENDS kernel.cu kernel.h
  VERBATIM)
softwarp_test(threads softwarp_cudart13 softwarp_library cuda_headers)
target_sources(threads_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernel.o)
