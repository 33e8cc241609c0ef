softwarp_test(kernels test_support)
