add_executable(coverage calls.cpp instructions.cpp main.cpp)
target_include_directories(coverage PRIVATE ${PROJECT_BINARY_DIR}/src/cuda)
target_link_libraries(coverage PRIVATE softwarp_ptx softwarp_library cuda_headers)
target_compile_options(coverage PRIVATE -O0)
target_compile_definitions(
  coverage PRIVATE PAGES="${PROJECT_SOURCE_DIR}/docs/coverage"
                   LIST_SYMBOLS="${CMAKE_NM} -gP '$<TARGET_FILE:softwarp_cuda>'")

add_test(NAME coverage COMMAND coverage --check)
