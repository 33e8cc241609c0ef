softwarp_test(jit softwarp_jit)
