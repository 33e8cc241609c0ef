find_package(GTest REQUIRED)

# softwarp_test_kernels(TARGET STEM): adds STEM.cu, whose header is STEM.h, with PTX only.
function(softwarp_test_kernels target stem)
  add_custom_command(
    OUTPUT ${stem}.o
    COMMAND ${NVCC} -c -Xcompiler=-fPIC -arch=compute_80 -code=compute_80
            ${CMAKE_CURRENT_SOURCE_DIR}/${stem}.cu -o ${stem}.o
    DEPENDS ${stem}.cu ${stem}.h
    VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${stem}.o)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
