# Reading these is most of the work of compiling a file. clang-tidy goes without them, and so finds
# an #include that is missing.
set(common_headers
    <algorithm> <array> <atomic> <bit> <chrono> <cmath> <condition_variable> <cstring> <deque>
    <filesystem> <functional> <map> <memory> <mutex> <optional> <ranges> <set> <span> <string>
    <thread> <unordered_map> <unordered_set> <variant> <vector>)

# softwarp_precompile(TARGET HEADER...): those and the common ones, if enough files gain by it.
function(softwarp_precompile target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(count GREATER 3)
    target_precompile_headers(${target} PRIVATE ${common_headers} ${ARGN})
  endif()
endfunction()

# softwarp_unoptimised(FILE...): for what is mostly a library's templates, which take long to
# optimise and gain nothing.
function(softwarp_unoptimised)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# softwarp_component(NAME [LIBRARY...]): the static library softwarp_NAME, from this folder.
function(softwarp_component name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(softwarp_${name} STATIC ${sources})
  target_include_directories(softwarp_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(softwarp_${name} PUBLIC ${ARGN})
  softwarp_precompile(softwarp_${name} <fmt/format.h>)
endfunction()

# softwarp_test(NAME [LIBRARY...]): the GoogleTest program NAME_test, from this folder.
function(softwarp_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  # Optimising test bodies costs more time than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  softwarp_precompile(${name}_test <gmock/gmock.h> <gtest/gtest.h>)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/tests/cache)
endfunction()

# softwarp_python_test(NAME PATH): pytest on a file or a folder, with the packages that ./dev installs.
function(softwarp_python_test name path)
  add_test(NAME ${name} COMMAND python3 -B -m pytest -q -p no:cacheprovider
                                --confcutdir ${PROJECT_SOURCE_DIR}/tests ${path})
  set(environment XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/tests/cache SOFTWARP_BUILD=${PROJECT_BINARY_DIR}
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/.cache/python-tests)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()
