softwarp_component(diff softwarp_flow softwarp_image softwarp_ptx fmt::fmt)
