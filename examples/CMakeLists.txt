include(${PROJECT_SOURCE_DIR}/cmake/DriverProgram.cmake)

softwarp_driver_program(mandelbrot mandelbrot/main.cpp mandelbrot/kernel.cu)
