softwarp_component(device softwarp_interp softwarp_jit Threads::Threads)
