softwarp_component(interp softwarp_isa)
set_source_files_properties(footprint.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
