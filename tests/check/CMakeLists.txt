# The host's code is built with -g, so that reports have its lines too.
foreach(name memory threads)
  add_custom_command(
    OUTPUT ${name}.o DEPENDS ${name}.cu case.h VERBATIM
    COMMAND ${NVCC} -c -g -lineinfo -arch=compute_80 -code=compute_80 -Xcompiler=-fPIC
            -o ${name}.o ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu)
endforeach()
add_executable(check_cases memory.o threads.o)
target_link_libraries(check_cases PRIVATE cuda_static_runtime)
set_target_properties(check_cases PROPERTIES LINKER_LANGUAGE CXX)

softwarp_python_test(check ${CMAKE_CURRENT_SOURCE_DIR})
