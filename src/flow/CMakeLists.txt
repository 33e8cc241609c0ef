softwarp_component(flow softwarp_ptx)
