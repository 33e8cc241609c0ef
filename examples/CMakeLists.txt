# Each example is an ordinary program that `nvcc *.cu *.cpp` builds. Here the host's files go through
# CMake instead, so that they are cached and linted. The PTX stays text, which a test edits.

# softwarp_example(NAME [SOURCE...]): build/examples/NAME, by default from all of the folder NAME.
function(softwarp_example name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.cu)
  endif()
  add_executable(${name})
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    if(source MATCHES "\\.cu$")
      cmake_path(GET source STEM stem)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}_${stem}.o)
      add_custom_command(
        OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
        COMMAND ${NVCC} -c -O2 -lineinfo -arch=compute_80 -code=compute_80 -Xcompiler=-fPIC
                --no-compress -MD -MF ${object}.d -o ${object} ${source})
      set(source ${object})
    endif()
    target_sources(${name} PRIVATE ${source})
  endforeach()
  target_link_libraries(${name} PRIVATE cuda_headers cuda_static_runtime)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX CXX_STANDARD 17)
endfunction()

softwarp_example(mandelbrot mandelbrot.cu)
softwarp_example(lj)
softwarp_example(kv_cache)
softwarp_example(tensor_convert)

softwarp_example(lanczos)
set(MPI_CXX_SKIP_MPICXX ON) # only the C interface
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  target_compile_definitions(lanczos PRIVATE LANCZOS_MPI)
  target_link_libraries(lanczos PRIVATE MPI::MPI_CXX)
endif()
