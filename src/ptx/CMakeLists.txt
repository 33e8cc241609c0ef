softwarp_component(ptx softwarp_base)
