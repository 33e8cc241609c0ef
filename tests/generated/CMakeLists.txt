softwarp_test(generated test_support)
