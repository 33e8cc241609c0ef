softwarp_component(base fmt::fmt)
