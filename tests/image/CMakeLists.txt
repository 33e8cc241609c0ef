set(inputs_dir ${CMAKE_CURRENT_BINARY_DIR}/inputs)
file(MAKE_DIRECTORY ${inputs_dir})

# image_input(FILE FROM SOURCE... RUN COMMAND...): the command gets FILE and the sources last.
function(image_input file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FROM;RUN")
  list(TRANSFORM arg_FROM PREPEND ${inputs_dir}/ REGEX "^[^/]" OUTPUT_VARIABLE sources)
  add_custom_command(OUTPUT ${inputs_dir}/${file} DEPENDS ${sources}
                     COMMAND ${CMAKE_COMMAND} -E rm -f ${file}
                     COMMAND ${arg_RUN} ${file} ${arg_FROM}
                     WORKING_DIRECTORY ${inputs_dir} VERBATIM)
  set(inputs ${inputs} ${inputs_dir}/${file} PARENT_SCOPE)
endfunction()

set(cu ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cu)
set(nvcc ${NVCC} -Xcompiler -fPIC)
set(machine_code -gencode arch=compute_80,code=sm_80)

image_input(kernel.ptx FROM ${cu} RUN ${nvcc} -DKERNEL=first -ptx -arch=sm_80 -o)
foreach(mode none speed size)
  image_input(${mode}.fatbin FROM kernel.ptx
              RUN ${nvcc} -fatbin -arch=sm_80 -Xfatbin -compress-all --compress-mode=${mode} -o)
endforeach()
image_input(machine.cubin FROM kernel.ptx RUN ${nvcc} -cubin -arch=sm_80 -o)
image_input(machine.fatbin FROM kernel.ptx RUN ${nvcc} -fatbin ${machine_code} -o)
image_input(lines.cubin FROM ${cu} RUN ${nvcc} -DKERNEL=first -cubin -arch=sm_80 -lineinfo -o)
image_input(debug.fatbin FROM ${cu} RUN ${nvcc} -DKERNEL=first -fatbin ${machine_code} -G -o)
image_input(lto.fatbin FROM ${cu}
            RUN ${nvcc} -DKERNEL=first -fatbin -rdc=true -gencode arch=compute_80,code=lto_80 -o)

image_input(first.o FROM ${cu}
            RUN ${nvcc} -DKERNEL=first -DWITH_MAIN -c -gencode arch=compute_80,code=compute_80
                -gencode arch=compute_90a,code=compute_90a -gencode arch=compute_90,code=compute_90 -o)
image_input(second.o FROM ${cu} RUN ${nvcc} -DKERNEL=second -dc -arch=sm_80 -lineinfo -o)
image_input(third.o FROM ${cu} RUN ${nvcc} -DKERNEL=third -dc ${machine_code} -lineinfo -o)
image_input(device_link_object.o FROM second.o third.o RUN ${nvcc} -dlink -arch=sm_80 -o)
set(objects first.o second.o third.o device_link_object.o)
image_input(program FROM ${objects} RUN ${nvcc} --no-device-link -o)
image_input(library.so FROM ${objects} RUN ${nvcc} --no-device-link -shared -o)
image_input(archive.a FROM kernel.ptx ${objects} RUN ${CMAKE_AR} rc)
image_input(thin.a FROM first.o RUN ${CMAKE_AR} rcT)
add_custom_target(image_inputs DEPENDS ${inputs})

softwarp_test(image softwarp_image cuda_headers)
target_compile_definitions(image_test PRIVATE INPUTS_DIR="${inputs_dir}")
add_dependencies(image_test image_inputs)
