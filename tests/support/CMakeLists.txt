# Apart, so that the front end's tests need no engine.
find_program(PTXAS ptxas REQUIRED HINTS ${CUDA_BIN_DIR})
add_library(test_ptxas STATIC ptxas.cpp)
target_include_directories(test_ptxas PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_ptxas PRIVATE PTXAS="${PTXAS}")
target_compile_options(test_ptxas PRIVATE -O0)
target_link_libraries(test_ptxas PUBLIC softwarp_ptx)

# What the tests that run kernels share.
add_library(test_support STATIC engines.cpp launching.cpp)
target_compile_options(test_support PRIVATE -O0)
target_link_libraries(test_support PUBLIC test_ptxas softwarp_device fmt::fmt)
