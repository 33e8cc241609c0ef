softwarp_component(isa softwarp_flow)

# Handlers are loops over 32 lanes that must vectorise. No flag here changes a result.
target_compile_options(softwarp_isa PRIVATE -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
if(SOFTWARP_SANITIZE)
  # A kernel's bad pointer is the kernel's fault, and is reported as one.
  target_compile_options(softwarp_isa PRIVATE -fno-sanitize=null,nonnull-attribute,alignment)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(softwarp_isa PRIVATE -ftree-vectorize -fvect-cost-model=dynamic -funswitch-loops)
  # Compiled code calls these too, where the cost of a short loop shows.
  set_source_files_properties(memory.cpp atomic.cpp PROPERTIES COMPILE_OPTIONS -fpeel-loops)
endif()
