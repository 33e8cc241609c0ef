find_program(PTXAS ptxas REQUIRED HINTS ${CUDA_BIN_DIR})

softwarp_test(ptx softwarp_ptx)
target_compile_definitions(ptx_test PRIVATE PTXAS="${PTXAS}")
