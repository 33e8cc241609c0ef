include(${PROJECT_SOURCE_DIR}/cmake/DriverProgram.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp workloads/*.cpp workloads/*.cu)
softwarp_driver_program(bench ${sources})
