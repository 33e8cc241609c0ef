add_custom_command(
  OUTPUT kernels.o
  COMMAND ${NVCC} -c -Xcompiler=-fPIC -arch=compute_80 -code=compute_80
          ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o kernels.o
  DEPENDS kernels.cu kernels.h
  VERBATIM)
softwarp_test(devices softwarp_cudart13 softwarp_library softwarp_device cuda_headers)
target_sources(devices_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
