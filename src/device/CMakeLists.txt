softwarp_component(device softwarp_check softwarp_interp softwarp_jit Threads::Threads)
