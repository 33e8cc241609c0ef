# Writes the lists of the Runtime API's entry points and errors, from the toolkit's headers.
#
#   runtime_entry_points.def   ENTRY_POINT(symbol)
#                              PER_THREAD_ENTRY_POINT(symbol, plain symbol)
#                              CUDA12_ENTRY_POINT(symbol), for one that CUDA 13 does not have
#   runtime_errors.def         ERROR(enumerator)

# What nvcc's generated code may call.
set(runtime_compiler_calls
    GetKernel GetProcAddress InitModule LaunchKernel PopCallConfiguration PushCallConfiguration
    RegisterFatBinary RegisterFatBinaryEnd RegisterFunction RegisterHostVar RegisterManagedVar
    RegisterUnifiedTable RegisterVar UnregisterFatBinary)

set(runtime_cuda12_calls
    EventElapsedTime_v2 GetDeviceProperties_v2 GraphAddDependencies_v2 GraphAddNode_v2
    GraphGetEdges_v2 GraphNodeGetDependencies_v2 GraphNodeGetDependentNodes_v2
    GraphRemoveDependencies_v2 LaunchCooperativeKernelMultiDevice MemAdvise_v2 SetDoubleForDevice
    SetDoubleForHost ThreadExit ThreadGetCacheConfig ThreadGetLimit ThreadSetCacheConfig
    ThreadSetLimit ThreadSynchronize)
foreach(name MemPrefetchAsync_v2 SignalExternalSemaphoresAsync_v2 StreamGetCaptureInfo_v2
             StreamGetCaptureInfo_v3 StreamUpdateCaptureDependencies_v2
             WaitExternalSemaphoresAsync_v2)
  list(APPEND runtime_cuda12_calls ${name} ${name}_ptsz)
endforeach()

# Appends to `rows` one row for each distinct match of `pattern` in `text`.
function(softwarp_append_rows text pattern row)
  string(REGEX MATCHALL "${pattern}" matches "${text}")
  list(TRANSFORM matches REPLACE "${pattern}" "${row}\n")
  list(REMOVE_DUPLICATES matches)
  string(APPEND rows ${matches})
  set(rows "${rows}" PARENT_SCOPE)
endfunction()

function(softwarp_write_runtime_lists folder)
  set(text "")
  foreach(header runtime_api gl_interop egl_interop vdpau_interop)
    file(READ ${CUDA_INCLUDE_DIR}/cuda_${header}.h contents)
    string(APPEND text "${contents}")
  endforeach()
  # The profiler's header comes in a package of its own.
  string(APPEND text "CUDARTAPI cudaProfilerStart() CUDARTAPI cudaProfilerStop()")
  string(REPLACE "cudaWGL" "" text "${text}") # Windows only

  set(rows "PER_THREAD_ENTRY_POINT(__cudaLaunchKernel_ptsz, __cudaLaunchKernel)\n")
  softwarp_append_rows("${text}" "CUDARTAPI +(cuda[A-Za-z0-9_]+) *\\(" "ENTRY_POINT(\\1)")
  softwarp_append_rows("${text}" "__CUDART_API_PTSZ\\((cuda[A-Za-z0-9_]+)\\)"
                       "PER_THREAD_ENTRY_POINT(\\1_ptsz, \\1)")
  softwarp_append_rows("${text}" "__CUDART_API_PTDS\\((cuda[A-Za-z0-9_]+)\\)"
                       "PER_THREAD_ENTRY_POINT(\\1_ptds, \\1)")
  softwarp_append_rows("${runtime_compiler_calls}" "([A-Za-z]+)" "ENTRY_POINT(__cuda\\1)")
  softwarp_append_rows("${runtime_cuda12_calls}" "([A-Za-z0-9_]+)" "CUDA12_ENTRY_POINT(cuda\\1)")
  foreach(macro ENTRY_POINT PER_THREAD_ENTRY_POINT CUDA12_ENTRY_POINT)
    string(APPEND rows "#undef ${macro}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/runtime_entry_points.def CONTENT "${rows}" @ONLY)

  file(READ ${CUDA_INCLUDE_DIR}/driver_types.h text)
  set(rows "")
  softwarp_append_rows("${text}" "(cudaError[A-Za-z0-9]+) *= *[0-9]" "ERROR(\\1)")
  file(CONFIGURE OUTPUT ${folder}/runtime_errors.def CONTENT "${rows}" @ONLY)
endfunction()
