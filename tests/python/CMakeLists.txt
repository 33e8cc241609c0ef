softwarp_python_test(python ${CMAKE_CURRENT_SOURCE_DIR})
