# A program that loads a sanitized library must be linked with the sanitizer.
string(REPLACE "," ";" sanitizers "${SOFTWARP_SANITIZE}")
list(TRANSFORM sanitizers PREPEND -Xcompiler=-fsanitize=)

set(source ${CMAKE_CURRENT_SOURCE_DIR}/mandelbrot.cu)
add_custom_command(OUTPUT mandelbrot DEPENDS ${source}
                   COMMAND ${NVCC} -O2 ${sanitizers} ${source} -o mandelbrot VERBATIM)
add_custom_target(example_programs ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/mandelbrot)
