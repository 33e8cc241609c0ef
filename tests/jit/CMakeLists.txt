softwarp_test(jit test_support)
