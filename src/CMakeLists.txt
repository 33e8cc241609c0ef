# Each component depends only on those before it.
set(components base ptx image)
if(NOT SOFTWARP_FUZZ)
  list(APPEND components flow diff isa interp jit check device cuda cli)
endif()
foreach(component ${components})
  add_subdirectory(${component})
endforeach()
