# What the tests that run kernels share.
find_program(PTXAS ptxas REQUIRED HINTS ${CUDA_BIN_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_support PRIVATE PTXAS="${PTXAS}")
target_compile_options(test_support PRIVATE -O0)
target_link_libraries(test_support PUBLIC softwarp_device softwarp_ptx fmt::fmt)
