softwarp_test(ptx test_ptxas)
