set(MPI_CXX_SKIP_MPICXX ON) # only the C interface
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(WARNING "There is no MPI, so its tests are left out")
  return()
endif()

add_custom_command(
  OUTPUT kernels.o
  COMMAND ${NVCC} -c -Xcompiler=-fPIC -arch=compute_80 -code=compute_80
          ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o kernels.o
  DEPENDS kernels.cu kernels.h
  VERBATIM)
add_executable(mpi_ranks ranks.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
target_link_libraries(mpi_ranks PRIVATE cuda_headers MPI::MPI_CXX cuda_static_runtime)
softwarp_python_test(mpi ${CMAKE_CURRENT_SOURCE_DIR}/test_mpi.py)
