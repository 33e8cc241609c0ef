set(inputs ${CMAKE_CURRENT_BINARY_DIR}/inputs)
set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu)
add_custom_command(
  OUTPUT ${inputs}/kernels.ptx ${inputs}/kernels.fatbin
  COMMAND ${CMAKE_COMMAND} -E make_directory ${inputs}
  COMMAND ${NVCC} -ptx -arch=sm_80 -o ${inputs}/kernels.ptx ${kernels}
  COMMAND ${NVCC} -fatbin -gencode arch=compute_80,code=compute_80
          -gencode arch=compute_90,code=compute_90 -o ${inputs}/kernels.fatbin ${kernels}
  DEPENDS ${kernels}
  VERBATIM)

softwarp_test(cli softwarp_cli nlohmann_json::nlohmann_json)
target_sources(cli_test PRIVATE ${inputs}/kernels.ptx ${inputs}/kernels.fatbin)
target_compile_definitions(cli_test PRIVATE INPUT_DIR="${inputs}"
                                            BIN_DIR="$<TARGET_FILE_DIR:softwarp>")
add_dependencies(cli_test softwarp bench)
